"""HeteroPearson: correlations among a party's own columns, and between the guest's and each host's."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from pydantic import Field, NonNegativeInt

from fedflow.components.columns import NAMES_FOUND
from fedflow.components.vertical.messages import ALIGNMENT_MESSAGES
from fedflow.spec.errors import Remark
from fedflow.spec.members import Member
from fedflow.spec.module import Message, Module, NamedColumn, NullMeansDefault, Parameters, Review, Usage

_CIPHER = "the products are computed under a fresh 2048-bit Paillier key"
_SERVED = {"use_mix_rand": _CIPHER, "fixpoint_bit_length": _CIPHER}


def anonymous_name(member: Member, position: int) -> str:
    """What other parties call a member's feature."""
    return f"{member.role}_{member.party}_x{position}"


class HeteroPearsonParameters(Parameters, NullMeansDefault):
    column_indexes: tuple[NonNegativeInt, ...] | Literal[-1] = Field(
        (), description="Positions of features to correlate, from 0. All, if it is -1 or no column is listed."
    )
    column_names: tuple[str, ...] = Field((), description="Features to correlate, beside those in column_indexes.")
    cross_parties: bool = Field(True, description="Whether the guest's columns are correlated with each host's.")
    calc_local_vif: bool = Field(True, description="Whether to find each column's VIF among the party's own.")
    use_mix_rand: bool = Field(False, description="A shortcut in FATE's secret sharing. Not needed, with a note.")
    fixpoint_bit_length: int = Field(1024, description="The size of FATE's keys. They have 2048 bits, with a note.")

    @property
    def positions(self) -> tuple[int, ...] | Literal[-1]:
        return self.column_indexes if self.column_indexes or self.column_names else -1

    def named_columns(self, *, alone: bool) -> Iterator[NamedColumn]:
        return (NamedColumn("column_names", name, "at some party") for name in self.column_names)

    def notes(self) -> Iterator[Remark]:
        if self.column_names and self.column_indexes == -1:
            yield Remark("column_names", "all features are correlated, because column_indexes is -1")
        yield from (Remark(name, note) for name, note in _SERVED.items() if name in self.model_fields_set)


def _crosses(usage: Usage) -> bool:
    return bool(usage.agreed.cross_parties)


def _review(usage: Usage) -> Review:
    faults = []
    roles = [member.role for member in usage.parameters]
    if _crosses(usage) and (roles.count("guest") != 1 or "host" not in roles or "local" in roles):
        faults.append(Remark("cross_parties", "needs one guest and a host to run the component; or set it to false"))
    if len(usage.inputs) > 1:
        faults.append(Remark("", "connect data or train_data, not both"))
    return Review(faults=tuple(faults))


_EXCHANGE = {
    "positions": "the positions of the sender's chosen columns, without their names",
    "key": "a fresh public key; sent by the one with fewer columns",
    "encrypted_rows": "ciphertext under the sender's key",
    "rows_taken": "that the sender is ready for more encrypted rows",
    "products": "the correlation of each of the sender's columns with each of the receiver's, under the receiver's key",
    "correlations": "those same correlations, in the clear",
}

MODULE = Module(
    name="HeteroPearson",
    summary="Finds Pearson's correlations within and across parties, and variance inflation factors within each. "
    "The table passes on.",
    parameters=HeteroPearsonParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.hetero_pearson.task:run"),
    inputs=("data", "train_data"),
    gives_model=True,
    when_predicting="bypass",
    keeps_columns=True,
    members_may_skip=True,
    agreed=("cross_parties",),
    review=_review,
    messages=(
        NAMES_FOUND,
        *(replace(message, when=_crosses) for message in ALIGNMENT_MESSAGES),
        *(Message(kind, "guest", "host", reveals, _crosses) for kind, reveals in _EXCHANGE.items()),
        *(Message(kind, "host", "guest", reveals, _crosses) for kind, reveals in _EXCHANGE.items()),
    ),
)
