import io

import pyarrow as pa
import pyarrow.parquet as pq

from fedflow.store import scored_rows


def test_each_row_of_a_repeated_match_id_gets_its_own_score(tmp_path):
    source, scores, joined = tmp_path / "source", tmp_path / "scores", io.BytesIO()
    pq.write_table(pa.table({"sid": list("wxyz"), "phone": [8, 7, 9, 8]}), source)
    pq.write_table(pa.table({"phone": list("788"), "score": [0.1, 0.2, 0.3]}), scores)
    scored_rows.write(source, [(scores, "not shared")], joined)
    assert pq.read_table(joined).to_pydict() == {
        "phone": list("8798"),
        "score": [0.2, 0.1, None, 0.3],
        "not_scored": [None, None, "not shared", None],
    }
