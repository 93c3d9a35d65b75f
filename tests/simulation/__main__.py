"""python -m tests.simulation --seeds N [--first K] [--trace]"""

import argparse
import sys
import time
from collections import Counter

from tests.simulation.invariants import Violation
from tests.simulation.world import World

parser = argparse.ArgumentParser(prog="python -m tests.simulation", description="Run the scheduler through faults.")
parser.add_argument("--seeds", type=int, default=300, help="how many seeds to run")
parser.add_argument("--first", type=int, default=0, help="the seed to start from")
parser.add_argument("--trace", action="store_true", help="print all that happens")
arguments = parser.parse_args()

counts, failures = Counter(), 0
for seed in range(arguments.first, arguments.first + arguments.seeds):
    world = World(seed, arguments.trace)
    try:
        world.run()
    except Violation as violation:
        failures += 1
        print(f"Seed {seed} breaks the rule that {violation.args[0]}: {violation.args[1:]}", flush=True)
    except Exception as error:
        error.add_note(f"The seed was {seed}.")
        raise
    counts += world.counts
for (kind, name), count in sorted(counts.items()):
    print(f"{count:9,} {kind}: {name}")
print(f"{failures} of {arguments.seeds} seeds failed, in {time.process_time():.1f} s of processor time.")
sys.exit(bool(failures))
