from collections import Counter

from tests.simulation import actions, events
from tests.simulation.world import World

SEEDS = 300
FAULTS = ["crash_before_tell", "crash_before_launch", "reordered_message"]
FAULTS += [f"{kind}_of_an_earlier_run" for kind in ["snapshot", "report", "refusal"]]
CAUSES = ["none", "stopped", "timeout", "module_error", "lost", "deadlock", "refused", "table_missing"]
CAUSES += ["task_timeout", "changed", "unmeasured", "after_failed", "outputs_missing"]
STREAMS = ["stream_of_higher_priority", "stream_of_another_party"]
TRANSITIONS = [
    *(f"job waiting -> {state}" for state in ["running", "failed", "canceled", "timeout"]),
    *(f"job running -> {state}" for state in ["success", "failed", "canceled", "timeout", "suspended"]),
    *(f"job suspended -> {state}" for state in ["waiting", "canceled"]),
    *(f"job {state} -> rerun" for state in ["success", "failed", "canceled", "timeout"]),
    *(f"rerun {how}" for how in ["from a named component", "from where it stopped", "repeated"]),
    "rerun at a site that removed the job",
    *(f"gate {gate} opened at the coordinator" for gate in ["held", "after", "tables"]),
    "gate tables opened at another site",
    *(f"step left at a checkpoint by {who} members" for who in ["all", "some"]),
    *(f"step {what}" for what in ["retried", "met its condition", "reused", "inherited"]),
    "step found changed at some members",
    "step waits for a job that makes its output",
    "task killed by force",
    *(f"reservation {flag}" for flag in ["barred", "no longer barred"]),
    *(f"phase {move}" for move in ["parked -> aside", "active -> aside", "aside -> parked"]),
    *(f"step waiting -> {state}" for state in ["running", "skipped", "bypassed", "canceled"]),
    *(f"step running -> {state}" for state in ["success", "failed", "canceled", "timeout"]),
    *(f"step restarted after {why}" for why in ["a failure", "a reboot"]),
    *(f"attempt waiting -> {state}" for state in ["running", "canceled"]),
    *(f"attempt running -> {state}" for state in ["success", "canceled", "timeout"]),
    *(f"attempt running -> failed ({code})" for code in ["module_error", "lost", "slot_released", "task_timeout"]),
    *(f"reservation {flag}" for flag in ["ready", "asked", "held", "no longer asked", "no longer held"]),
    *(f"outcome with cause {code}" for code in CAUSES),
    *(f"party dropped {how}" for how in ["as unreachable", "after a failure"]),
    *(f"success {how} a dropped party" for how in ["without", "told to"]),
    "drop heard of",
    "rerun with a party that was dropped",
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
        *(("action", action.__name__) for action in [*actions.SUBMITS, actions.submit_twins, *actions.CONTROLS]),
        *(("action", name) for name in [*STREAMS, "host_lost_for_long"]),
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
