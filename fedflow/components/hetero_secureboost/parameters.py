"""FATE's parameters for vertical boosting."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fedflow.components.boosting.parameters import BOOSTING_AGREED, BoostingParameters
from fedflow.components.training.parameters import EncryptParam
from fedflow.components.vertical.parameters import EncryptedModeCalculatorParam
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE

_Strategy = Annotated[Literal["std", "mix", "layered"], LOWER_CASE]
_CIPHER = "the guest uses a 2048-bit Okamoto-Uchiyama key, and new randomness for every ciphertext"
_PACKED = "gradients are always packed, sums compressed and histograms subtracted"
_SERVED = {
    "encrypt_param": _CIPHER,
    "encrypted_mode_calculator_param": _CIPHER,
    **dict.fromkeys(("cipher_compress", "cipher_compress_error", "new_ver", "sparse_optimization"), _PACKED),
    "binning_error": "the quantiles are exact",
}
_ENGINE = "Tunes FATE's engine. The module uses its own way, with a note."


class SecureBoostParameters(BoostingParameters):
    complete_secure: int = Field(0, ge=0, description="This many first rounds use only the guest's columns.")
    run_goss: bool = Field(False, description="Whether each round samples rows by the size of their gradients.")
    top_rate: float = Field(0.2, gt=0, lt=1, description="With run_goss, the share kept for the largest gradients.")
    other_rate: float = Field(0.1, gt=0, lt=1, description="With run_goss, the share drawn from the other rows.")
    boosting_strategy: _Strategy = Field(
        "std", description="All columns compete (std), or parties take turns by round (mix) or by level (layered)."
    )
    work_mode: _Strategy | None = Field(None, description="The older name of boosting_strategy, which it overrides.")
    tree_num_per_party: int = Field(1, ge=1, description="In mix mode, the rounds of one turn. The guest starts.")
    host_depth: int = Field(3, ge=1, le=50, description="In layered mode, the first levels, which the hosts split.")
    guest_depth: int = Field(2, ge=1, le=50, description="In layered mode, the last levels, which the guest splits.")
    EINI_inference: bool = Field(False, description="Whether test_data is scored under encryption, to hide its paths.")
    EINI_random_mask: bool = Field(
        False, description="With EINI_inference, the last host multiplies all scores by one secret number from 1 to 2."
    )
    EINI_complexity_check: bool = Field(
        False, description="With EINI_inference, a host refuses a model so small that a score gives away a path."
    )
    encrypt_param: EncryptParam = Field(default_factory=EncryptParam, description="FATE's choice of cryptography.")
    encrypted_mode_calculator_param: EncryptedModeCalculatorParam = Field(
        default_factory=EncryptedModeCalculatorParam, description="FATE's shortcuts in encryption."
    )
    cipher_compress: bool = Field(True, description=_ENGINE)
    cipher_compress_error: int | None = Field(None, description=_ENGINE)
    new_ver: bool = Field(True, description=_ENGINE)
    sparse_optimization: bool = Field(False, description=_ENGINE)

    @model_validator(mode="after")
    def _check_rates(self) -> Self:
        if self.top_rate + self.other_rate >= 1:
            raise ValueError("top_rate and other_rate must add up to less than 1")
        return self

    @property
    def strategy(self) -> str:
        return self.work_mode or self.boosting_strategy

    def notes(self) -> Iterator[Remark]:
        yield from super().notes()
        yield from (Remark(name, note) for name, note in _SERVED.items() if name in self.model_fields_set)
        if self.run_goss:
            yield Remark("run_goss", "the hosts see which rows are sampled, and most of those have large errors")
        if self.strategy == "layered" and "max_depth" in self.tree_param.model_fields_set:
            yield Remark("tree_param.max_depth", "a layered tree has the depth of host_depth and guest_depth together")
        if self.EINI_inference and self.EINI_random_mask:
            yield Remark("EINI_random_mask", "masked scores keep their order, but not their values")
        for name in ("EINI_random_mask", "EINI_complexity_check"):
            if getattr(self, name) and not self.EINI_inference:
                yield Remark(name, "has no effect without EINI_inference")


AGREED = (
    *BOOSTING_AGREED,
    "complete_secure",
    "run_goss",
    "boosting_strategy",
    "work_mode",
    "tree_num_per_party",
    "host_depth",
    "guest_depth",
    "EINI_inference",
    "EINI_random_mask",
)
