"""Fixed limits on what a user or a peer may send. Each is far above real use, and bounds what refusing it costs."""

from pydantic_core import to_json

MAX_JSON_BYTES = 8 * 2**20  # of a request
MAX_JSON_VALUES = 100_000
MAX_JSON_DEPTH = 64  # a request wraps the documents
MAX_DOCUMENT_DEPTH = 32  # of a conf or a DSL
MAX_KEY_LENGTH = 1000
MAX_FAULTS = 100  # reading stops there
MAX_NOTES = 2000
MAX_COLUMNS = 25_000  # of an upload

MAX_COMPONENTS = 500
MAX_OUTPUTS = 100  # of one kind, that a component lists
MAX_PARTIES = 100
MAX_TASKS = 5000  # components times members
MAX_PARAMETER_BYTES = 8 * 2**20  # of all tasks together: what `common` holds counts once for each member
MAX_PARAMETER_VALUES = 300_000
MAX_ATTEMPTS = 20_000  # that a peer may order or report for one job

MAX_HEADER_BYTES = 32 * 2**20  # a frame's header holds a peer's plan, snapshot, report or question
MAX_HEADER_VALUES = 1_000_000
MAX_HEADER_DEPTH = 256  # generous, because a job that is too deep costs only that job, and this costs the link


def count_values(text: bytes | bytearray) -> int:
    """At least as many as the JSON holds inside its outermost one, found without the memory that parsing takes."""
    return sum(map(text.count, (b",", b"]", b"}")))


def is_deeper(value: object, depth: int) -> bool:
    level = [value]
    for _ in range(depth + 1):
        groups = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        if not (level := [inner for group in groups for inner in group]):
            return False
    return True


def shape_excess(components: int, parties: int, members: int) -> str | None:
    if components > MAX_COMPONENTS:
        return f"a job may have at most {MAX_COMPONENTS} components, not {components:,}"
    if parties > MAX_PARTIES:
        return f"a job may have at most {MAX_PARTIES} parties, not {parties:,}"
    if components * members > MAX_TASKS:
        return f"a job may have at most {MAX_TASKS:,} tasks, not {components} components for {members} members"
    return None


def parameter_excess(size: int, values: int) -> str | None:
    if size > MAX_PARAMETER_BYTES or values > MAX_PARAMETER_VALUES:
        most = f"{MAX_PARAMETER_BYTES // 2**20} MB and {MAX_PARAMETER_VALUES:,} values"
        return f"a job's parameters may have at most {most}, counted once for each member that gets them"
    return None


def document_excess(*documents: object) -> str | None:
    """Of a peer's conf and DSLs. They get some room, because its site has rearranged what its user wrote."""
    if is_deeper(list(documents), MAX_JSON_DEPTH) or count_values(to_json(documents)) > MAX_PARAMETER_VALUES * 2:
        return f"a job's documents may have at most {MAX_JSON_DEPTH} levels and {MAX_PARAMETER_VALUES * 2:,} values"
    return None
