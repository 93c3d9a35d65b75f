"""Find members that wait for messages that will never be sent.

Each member's traffic may have been seen at another moment. That is enough: if every one of a set awaits a message
that its sender had not sent when it began its own wait, or ended, then none of them can have been the first to go on.
"""

from collections.abc import Sequence

from fedflow.spec.attempt import Attempt
from fedflow.spec.causes import Cause


def find(attempts: Sequence[Attempt]) -> Cause | None:
    """Among the members' attempts of one number and one component."""
    traffic = {attempt.member: attempt.traffic for attempt in attempts if attempt.traffic}
    done = {attempt.member for attempt in attempts if attempt.state.ended}
    stuck = {
        member: seen.awaits
        for member, seen in traffic.items()
        if seen.awaits and member not in done and seen.awaits[0] in traffic
    }
    for member, (sender, kind, sequence) in list(stuck.items()):
        if any(sent[:2] == (member, kind) and sent[2] > sequence for sent in traffic[sender].sent):
            del stuck[member]
    while hopeful := [member for member, (sender, _, _) in stuck.items() if sender not in stuck and sender not in done]:
        for member in hopeful:
            del stuck[member]
    if not stuck:
        return None
    waits = "; ".join(
        f"{member} waits for {kind!r} from {sender}{', which has finished' if sender in done else ''}"
        for member, (sender, kind, _) in stuck.items()
    )
    first = next(iter(stuck))
    return Cause("deadlock", first.party, first.role, attempts[0].component, f"nobody can go on: {waits}")
