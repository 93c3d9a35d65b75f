from collections import Counter

from tests.simulation import events
from tests.simulation.world import World

SEEDS = 300
FAULTS = ["crash_before_tell", "crash_before_launch", "reordered_message"]
CAUSES = ["none", "stopped", "timeout", "module_error", "lost", "deadlock", "refused", "table_missing"]
TRANSITIONS = [
    *(f"job waiting -> {state}" for state in ["running", "failed", "canceled", "timeout"]),
    *(f"job running -> {state}" for state in ["success", "failed", "canceled", "timeout"]),
    *(f"step waiting -> {state}" for state in ["running", "skipped", "canceled"]),
    *(f"step running -> {state}" for state in ["success", "failed", "canceled", "timeout"]),
    *(f"step restarted after {why}" for why in ["a failure", "a reboot"]),
    *(f"attempt waiting -> {state}" for state in ["running", "canceled"]),
    *(f"attempt running -> {state}" for state in ["success", "canceled", "timeout"]),
    *(f"attempt running -> failed ({code})" for code in ["module_error", "lost", "slot_released"]),
    *(f"reservation {flag}" for flag in ["ready", "asked", "held", "no longer asked", "no longer held"]),
    *(f"outcome with cause {code}" for code in CAUSES),
    "outcome overruled",
    "phase parked -> active",
    "phase active -> closed",
]


def counts_of(seed):
    world = World(seed)
    try:
        world.run()
    except Exception as error:
        error.add_note(f"To watch it: python -m tests.simulation --first {seed} --seeds 1 --trace")
        raise
    return world.counts


def test_no_job_is_lost_through_any_kind_of_action_fault_or_transition():
    counts = sum(map(counts_of, range(SEEDS)), Counter())
    expected = [
        *(("action", action.__name__) for action in events.ACTIONS),
        *(("flaw", flaw.__name__) for flaw in events.FLAWS),
        *(("fault", fault.__name__) for fault in [*events.FAULTS, *events.ABSENCES, *events.MISHAPS]),
        *(("fault", name) for name in FAULTS),
        *(("transition", name) for name in TRANSITIONS),
    ]
    assert [name for name in expected if not counts[name]] == []


def test_a_seed_gives_the_same_run_every_time(capsys):
    traces = []
    for seed in (7, 7, 8):
        World(seed, tracing=True).run()
        traces.append(capsys.readouterr().out)
    assert traces[0] == traces[1] != traces[2]
