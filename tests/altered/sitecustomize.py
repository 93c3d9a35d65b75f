"""With this folder on PYTHONPATH, a site obeys the variables below."""

import os
import sys
import time

if shift := float(os.environ.get("FEDFLOW_MODULE_CLOCK_SHIFT", "0")):
    true_time = time.time
    time.time = lambda: true_time() + shift

if os.environ.get("TEST_IMPATIENT") and "server" in sys.orig_argv:
    from fedflow.federation import connection
    from fedflow.scheduler import exchange

    connection.PING_SECONDS, connection.SILENCE_SECONDS, exchange.RENEWAL_SECONDS = 0.5, 3.0, 4.0

if os.environ.get("TEST_SHORT_WATCHDOGS") and "server" in sys.orig_argv:
    from fedflow.executors import local
    from fedflow.server import site_process

    site_process.STALL_SECONDS, local._CLAIM_SECONDS = 3.0, 5.0
