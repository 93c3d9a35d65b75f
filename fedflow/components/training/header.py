"""Horizontal members must hold the same columns. A module that checks this declares `COLUMNS_MESSAGE`."""

from fedflow.components.receiving import listed, receive
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError


def agree_on_columns(context: Context, own: list[str]) -> list[str]:
    """The feature columns, in the guest's order."""
    if not own:
        raise TaskError("bad_input", "the table has no feature columns to train on")
    if context.member == context.guest:
        for host in context.hosts:
            context.send(host, "columns", own)
        return own
    columns = receive(context, context.guest, "columns", lambda sent: listed(sent, str))
    if sorted(columns) != sorted(own):
        theirs, ours = sorted(set(columns) - set(own)), sorted(set(own) - set(columns))
        detail = f"the columns differ: only {context.guest} has {theirs}, and only {context.member} has {ours}"
        raise TaskError("different_columns", detail)
    return columns
