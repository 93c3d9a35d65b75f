"""FATE-Flow 1.11's HTTP API, under /v1. FATE's spellings stay in this package."""
