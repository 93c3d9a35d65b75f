"""Whether a database is what this release expects."""

from fedflow.store.database import Database
from fedflow.store.schema import TABLES


def missing(db: Database) -> list[str]:
    """The tables and columns that it lacks. Raises Unavailable if it takes no writer."""
    lacking = []
    with db.writing():
        tables = set(db.engine.get_tables())
        for table in TABLES:
            name = table._meta.table_name
            if name in tables:
                present = {column.name for column in db.engine.get_columns(name)}
                lacking += [f"{name}.{column}" for column in table._meta.columns if column not in present]
            else:
                lacking.append(name)
    return lacking
