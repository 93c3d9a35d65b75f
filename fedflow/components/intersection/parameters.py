"""FATE's parameters for Intersection. Most choose among its protocols, which one protocol serves here."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, NullMeansDefault, Parameters, unsupported

_Side = Annotated[Literal["guest", "host"], LOWER_CASE]
_SERVED = "Served by ECDH on Curve25519, with a note."
_METHOD_SETTINGS = (
    *("ecdh_params", "dh_params", "rsa_params", "raw_params", "encode_params", "intersect_preprocess_params"),
    *("random_bit", "join_role", "with_encode"),
)


class _Salted(NullMeansDefault):
    salt: str = Field("", description=_SERVED)


class EcdhParams(_Salted):
    hash_method: str = Field("sha256", description=_SERVED)
    curve: Annotated[Literal["curve25519"], LOWER_CASE] = Field("curve25519", description="The only curve.")


class DhParams(_Salted):
    hash_method: str = Field("sha256", description=_SERVED)
    key_length: int = Field(1024, gt=0, description=_SERVED)


class RsaParams(DhParams):
    final_hash_method: str = Field("sha256", description=_SERVED)
    split_calculation: bool = Field(False, description=_SERVED)
    random_base_fraction: float | None = Field(None, description=_SERVED)
    random_bit: int = Field(128, gt=0, description=_SERVED)


class RawParams(_Salted):
    use_hash: bool = Field(False, description=_SERVED)
    hash_method: str = Field("none", description=_SERVED)
    base64: bool = Field(False, description=_SERVED)
    join_role: _Side = Field("guest", description=_SERVED)


class EncodeParams(_Salted):
    encode_method: str = Field("none", description=_SERVED)
    base64: bool = Field(False, description=_SERVED)


class PreprocessParams(NullMeansDefault):
    false_positive_rate: float = Field(1e-3, gt=0, lt=1, description=_SERVED)
    encrypt_method: str = Field("rsa", description=_SERVED)
    hash_method: str = Field("sha256", description=_SERVED)
    preprocess_method: str = Field("sha256", description=_SERVED)
    preprocess_salt: str = Field("", description=_SERVED)
    random_state: int | None = Field(None, description=_SERVED)
    filter_owner: _Side = Field("guest", description=_SERVED)


class CacheParam(NullMeansDefault):
    use_cache: bool = Field(False, description="The result is the same without a cache, so none is kept.")
    id_type: str = Field("phone", description="Used only with use_cache.")
    encrypt_type: str = Field("sha256", description="Used only with use_cache.")


class IntersectionParameters(Parameters, NullMeansDefault):
    only_output_key: bool = Field(False, description="Whether this member's output has the id column alone.")
    sync_intersect_ids: bool = Field(
        True, description="Whether hosts are told the intersection. If not, only the guest has an output table."
    )
    cardinality_only: bool = Field(
        False, description="Count the shared ids exactly, without showing anyone which they are. Gives no table."
    )
    sync_cardinality: bool = Field(False, description="With cardinality_only, whether hosts are told the count.")

    intersect_method: Annotated[Literal["ecdh", "rsa", "dh", "raw"], LOWER_CASE] = Field("rsa", description=_SERVED)
    cardinality_method: Annotated[Literal["ecdh", "rsa", "dh"], LOWER_CASE] = Field("ecdh", description=_SERVED)
    ecdh_params: EcdhParams | None = Field(None, description=_SERVED)
    dh_params: DhParams | None = Field(None, description=_SERVED)
    rsa_params: RsaParams | None = Field(None, description=_SERVED)
    raw_params: RawParams | None = Field(None, description=_SERVED)
    encode_params: EncodeParams | None = Field(None, description=_SERVED)
    random_bit: int = Field(128, gt=0, description=_SERVED)
    join_role: _Side = Field("guest", description=_SERVED)
    with_encode: bool = Field(False, description=_SERVED)
    run_preprocess: bool = Field(False, description="FATE's Bloom filter. The result is the same without it.")
    intersect_preprocess_params: PreprocessParams | None = Field(None, description=_SERVED)

    run_cache: bool = Field(
        False, description="If true, the component does nothing. One that reads its cache blinds all ids afresh."
    )
    intersect_cache_param: CacheParam | None = Field(None, description="No cache is kept.")
    join_method: Annotated[Literal["inner_join", "left_join"], LOWER_CASE] = Field(
        "inner_join",
        description="With left_join, sample_id_generator keeps its other rows too, and the rest get an empty row "
        "for each. It needs new_sample_id.",
    )
    new_sample_id: bool = Field(
        False, description="Whether the rows that left_join adds get new ids, and all rows do if any id repeats."
    )
    sample_id_generator: _Side = Field(
        "guest", description="The side whose ids may repeat, and the left of left_join. A host must be the only one."
    )
    with_sample_id: Annotated[bool, unsupported("with_sample_id", "use DataTransform's with_match_id")] = Field(
        False, description="Must be false: DataTransform's with_match_id replaces it."
    )
    repeated_id_process: bool = Field(False, description="Whether repeated_id_owner replaces sample_id_generator.")
    repeated_id_owner: _Side = Field("guest", description="Used only with repeated_id_process.")
    allow_info_share: Annotated[bool, unsupported("sending a column to another party", "set it to false")] = Field(
        False, description="Must be false: no column leaves its party."
    )
    info_owner: _Side = Field("guest", description="Used only with allow_info_share.")

    @model_validator(mode="after")
    def _left_join_sends_no_id(self) -> Self:
        if self.join_method == "left_join" and not self.new_sample_id:
            raise ValueError("left_join without new_sample_id is not supported: it would send ids that are not shared")
        if self.join_method == "left_join" and (self.cardinality_only or not self.sync_intersect_ids):
            raise ValueError("left_join needs sync_intersect_ids to be true, and cardinality_only to be false")
        return self

    @property
    def left(self) -> str:
        """The role whose rows shape the output."""
        return self.repeated_id_owner if self.repeated_id_process else self.sample_id_generator

    def notes(self) -> Iterator[Remark]:
        for name in ("intersect_method", "cardinality_method"):
            if name in self.model_fields_set and (method := getattr(self, name)) != "ecdh":
                yield Remark(name, f"{method} is served by ECDH on Curve25519, which gives the exact result")
        for name in _METHOD_SETTINGS:
            if name in self.model_fields_set:
                yield Remark(name, "served by ECDH on Curve25519, with SHA-256 and a fresh secret for each attempt")
        if self.run_cache:
            yield Remark("run_cache", "no cache is kept: a component that reads it intersects its own inputs afresh")
        if self.intersect_cache_param and self.intersect_cache_param.use_cache:
            yield Remark("intersect_cache_param", "no cache is kept: ids are blinded afresh, with the same result")
        if self.run_preprocess:
            yield Remark("run_preprocess", "no Bloom filter is sent, as it would leak ids; the result is the same")
