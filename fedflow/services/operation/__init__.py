"""Pair, check, watch and back up a site."""
