"""Timings of real sites. Run one with `.venv/bin/python -m benchmarks.NAME`."""
