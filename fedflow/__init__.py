"""A job scheduler for federated learning."""

__version__ = "0.1.0"
