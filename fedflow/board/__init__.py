"""The dashboard: static files that read only /api/v1."""
