"""Names for what a stored change did, so that a test can tell that each kind came up."""

from fedflow.spec.states import State


def between(before, after):
    old, new = before.status, after.status
    if old.run != new.run:
        yield f"job {old.state} -> rerun", f"run {new.run}"
        if old.dropped:
            yield "rerun with a party that was dropped", ""
        return
    if old.state is not new.state:
        yield f"job {old.state} -> {new.state}", ""
    if old.phase != new.phase:
        yield f"phase {old.phase} -> {new.phase}", ""
    if old.outcome != new.outcome:
        code = new.outcome.cause.code if new.outcome.cause else "none"
        yield "outcome overruled" if old.outcome else f"outcome with cause {code}", code
    for flag in ("ready", "asked", "held", "barred") if old.reservation is not new.reservation else ():
        if getattr(old.reservation, flag) != (value := getattr(new.reservation, flag)):
            yield f"reservation {'' if value else 'no longer '}{flag}", ""
    for cause in new.dropped[len(old.dropped) :]:
        how = "as unreachable" if cause.code == "unreachable" else "after a failure"
        yield f"party dropped {how}" if after.coordinating else "drop heard of", f"party {cause.party}"
    if new.dropped and new.state is State.SUCCESS and old.state is not State.SUCCESS:
        yield f"success {'told to' if after.party in after.dropped else 'without'} a dropped party", ""
    for gate in sorted(old.gates ^ new.gates):
        place = "the coordinator" if after.coordinating else "another site"
        yield f"gate {gate} {'closed' if gate in new.gates else 'opened'} at {place}", ""
    for name in new.steps if after.coordinating and old.steps is not new.steps else ():
        for what in _of_step(after, name, old.steps[name], new.steps[name]):
            yield f"step {what}", f"{name} #{new.steps[name].attempt}"
    if before.attempts is not after.attempts:
        earlier = {attempt.key: attempt.state for attempt in before.attempts}
        for a in after.attempts:
            if (state := earlier.get(a.key, State.WAITING)) is not a.state and after.hosts(a.member.party):
                cause = f" ({a.cause.code})" if a.cause else ""
                yield f"attempt {state} -> {a.state}{cause}", f"{a.component} {a.member} #{a.number}"


def _of_step(job, name, old, new):
    if new.attempt != old.attempt:
        codes = [a.cause and a.cause.code for a in job.attempts if a.key[::2] == (name, old.attempt)]
        if new.retries > old.retries:
            yield "retried"
        elif "changed" in codes:
            yield f"found changed at {'all' if all(codes) else 'some'} members"
        elif "suspended" in codes:
            yield f"left at a checkpoint by {'all' if all(codes) else 'some'} members"
        else:
            yield f"restarted after {'a failure' if any(codes) else 'a reboot'}"
    elif new.state is not old.state:
        yield f"{old.state} -> {'bypassed' if new.bypassed else new.state}"
        if new.state is State.SUCCESS and new.origin:
            yield "inherited" if new.origin.required else "reused"
        if new.state is State.RUNNING and job.plan.component(name).when:
            yield "met its condition"
