"""The same FedAvg jobs on fedflow, Flower and NVFlare. Run it with `.venv/bin/python -m benchmarks.peers`.

Each `on_*.py` starts one system and gives a function that runs a job on it. The files in `apps/` run in a peer's own
environment, so they import nothing of this project but `work.py`.
"""
