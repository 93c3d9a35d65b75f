from fedflow.spec.module import TableName
from fedflow.store import ledgers, lineage, tables

RAW, SAVED, OTHER = TableName("clinic", "raw"), TableName("clinic", "saved"), TableName("clinic", "other")


def test_a_tables_ledgers_include_the_jobs_that_read_what_was_saved_from_it(db):
    for job_id, table in (("1", RAW), ("2", SAVED), ("3", OTHER)):
        lineage.add(db, job_id, {table: frozenset()})
        ledgers.put(db, ledgers.Ledger(job_id, 0, 9999, ()))
    tables.add(db, tables.Version("a", SAVED, 0, 1, 1, (), job_id="1"), replace=False)

    def jobs_of(table):
        return [ledger.job_id for ledger in ledgers.find(db, ledgers.Search(table=table), (), 0, 10)[0]]

    assert (jobs_of(RAW), jobs_of(SAVED)) == (["2", "1"], ["2"])
