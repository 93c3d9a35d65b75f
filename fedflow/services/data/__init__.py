"""Bring tables in, and read them."""
