"""Queries that run at every tick or task. Peewee takes far longer to write a short one than SQLite to run it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ParamSpec

import peewee as pw

_Arguments = ParamSpec("_Arguments")


@dataclass(frozen=True)
class _Blank:
    name: int | str  # an argument's position or keyword


@dataclass(frozen=True)
class Statement:
    """A call of a prepared query, for `Database.rows` or `Database.change`."""

    build: Callable[..., Any]
    arguments: Mapping[int | str, Any]
    texts: dict[object, tuple[str, list[Any]]]

    def run(self, engine: pw.Database) -> Any:
        key = type(engine), *self.arguments
        if key not in self.texts:
            blanks = {name: pw.Value(_Blank(name), converter=False) for name in self.arguments}
            named = {name: blank for name, blank in blanks.items() if isinstance(name, str)}
            query = self.build(*(blank for name, blank in blanks.items() if name not in named), **named)
            self.texts[key] = engine.get_sql_context().sql(query).query()
        sql, values = self.texts[key]
        return engine.execute_sql(sql, [self.arguments[v.name] if isinstance(v, _Blank) else v for v in values])


def prepared(build: Callable[_Arguments, Any]) -> Callable[_Arguments, Statement]:
    """Write the function's query once for each kind of database, with a blank for each argument.

    So the function must not look at its arguments. Values go in and come out as the driver has them: text and numbers.
    """
    texts: dict[object, tuple[str, list[Any]]] = {}

    def call(*placed: _Arguments.args, **named: _Arguments.kwargs) -> Statement:
        return Statement(build, dict([*enumerate(placed), *named.items()]), texts)

    return call
