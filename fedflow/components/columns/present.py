"""The listed features that this party has, for modules where FATE passes over any other. Nothing is sent."""

from collections.abc import Collection, Sequence
from typing import Literal

from fedflow.runtime.context import Context


def present_columns(
    context: Context,
    features: Sequence[str],
    purpose: str,
    indexes: Collection[int] | Literal[-1],
    names: Collection[str],
) -> list[str]:
    """In the table's order. Those that are absent are logged."""
    if indexes == -1:
        return list(features)
    if absent := [*(index for index in indexes if index >= len(features)), *sorted(set(names) - set(features))]:
        context.log.warning("This party lacks some of the features listed %s: %s", purpose, absent)
    return [name for index, name in enumerate(features) if index in indexes or name in names]
