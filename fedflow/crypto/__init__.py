"""Cryptographic primitives; no I/O."""
