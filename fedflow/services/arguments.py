"""Read what a request carries into checked values, or refuse it with every fault."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO, Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from fedflow.spec import limits
from fedflow.spec.errors import FedflowError, Invalid, Remark
from fedflow.spec.findings import show, unknown
from fedflow.spec.ids import LABEL, LABEL_RULE
from fedflow.spec.limits import MAX_JSON_BYTES
from fedflow.spec.validation import names_at

_CHUNK = 2**18


class TooLarge(FedflowError):
    code, status, exit_code = "too_large", 413, 2


class Arguments(BaseModel):
    """Unknown names are refused."""

    # A limit on length also makes pydantic refuse lone surrogates, which no database or file name can hold.
    model_config = ConfigDict(
        extra="forbid", frozen=True, protected_namespaces=(), str_max_length=4096, defer_build=True
    )


def _is_label(text: str) -> str:
    if not re.fullmatch(LABEL, text):
        raise ValueError(f"{LABEL_RULE}, unlike {show(text)}")
    return text


Label = Annotated[str, AfterValidator(_is_label)]
A = TypeVar("A", bound=Arguments)


def check(model: type[A], values: object, kind: str) -> A:
    """`kind` is what a message calls one of the values, such as "query parameter"."""
    if not isinstance(values, dict):
        raise Invalid("The request must hold a JSON object.")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors(include_url=False)[: limits.MAX_FAULTS]:
            path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])[1:]
            message = fault["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
            if fault["type"] == "extra_forbidden":
                message = unknown(kind, str(fault["loc"][-1]), names_at(model, fault["loc"][:-1]))
            elif fault["type"] == "missing":
                message = "is required"
            faults.append(Remark(path, message))
        raise Invalid("The request is not valid.", faults) from None


def once_each(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses a repeated name, because one of its values would be dropped."""
    listed = list(pairs)
    values = dict(listed)
    if len(values) < len(listed):
        name = Counter(name for name, _ in listed).most_common(1)[0][0]
        raise Invalid(f"The request gives {show(name)} more than once. Keep one.")
    return values


def chunks(stream: IO[bytes], length: int | None) -> Iterator[bytes]:
    """A request's body. A server may just end the stream when a client goes away, so `length` is checked."""
    received = 0
    try:
        while chunk := stream.read(_CHUNK):
            received += len(chunk)
            yield chunk
    except OSError as error:
        raise Invalid(f"The request broke off after {received} bytes. Send it again.") from error
    if length is not None and received < length:
        raise Invalid(f"The request broke off after {received} of {length} bytes. Send it again.")


def read_json(stream: IO[bytes], length: int | None) -> object:
    """An empty body counts as an empty object."""
    return parse_json(read_body(stream, length) or "{}")


def read_body(stream: IO[bytes], length: int | None) -> bytearray:
    body = bytearray()
    for chunk in chunks(stream, length):
        body += chunk
        if len(body) > MAX_JSON_BYTES:
            raise TooLarge(f"A JSON body may have at most {MAX_JSON_BYTES // 2**20} MB. Upload data as a table.")
    return body


def parse_json(text: str | bytearray) -> object:
    if limits.count_values(text.encode(errors="replace") if isinstance(text, str) else text) > limits.MAX_JSON_VALUES:
        raise TooLarge(f"A JSON body may have at most {limits.MAX_JSON_VALUES:,} values. Upload data as a table.")
    too_deep = Invalid(f"The request's JSON is nested too deeply; it may have {limits.MAX_JSON_DEPTH} levels.")
    try:
        value = json.loads(text, object_pairs_hook=_members)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Invalid(f"The request is not valid JSON: {error}.") from None
    if limits.is_deeper(value, limits.MAX_JSON_DEPTH):
        raise too_deep
    return value


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key is repeated in the path of every fault below it, so a long one would multiply."""
    for key, _ in pairs:
        if len(key) > limits.MAX_KEY_LENGTH:
            raise TooLarge(f"A key may have at most {limits.MAX_KEY_LENGTH:,} characters, unlike {show(key)}.")
    return once_each(pairs)
