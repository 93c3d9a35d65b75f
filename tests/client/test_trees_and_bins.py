from types import SimpleNamespace

import pytest

from fedflow.cli.results import _body
from fedflow.client import frames
from fedflow.spec.results import TreeNode, Trees
from tests.results import trees_and_bins

TREES, BINS = (result.model_dump() for result in trees_and_bins("job"))


def test_the_command_prints_a_tree_by_levels_and_columns_of_different_widths():
    assert [line.split() for line in _body(TREES).splitlines()[1:4]] == [
        ["job", "<=", "40", "9"],
        ["yes:", "+0.5", "6"],
        ["no:", "-0.25", "3"],
    ]
    many = TREES | {"trees": dict.fromkeys("abcde", TREES["trees"]["round 1"])}
    assert "and 2 more trees" in _body(many)
    assert [line.split() for line in _body(BINS).splitlines()[2:]] == [
        ["missing", "1", "2"],
        ["job", "rows"],
        ["job", "9"],
    ]


def test_frames_have_a_row_for_each_node_and_for_each_figure_of_a_bin():
    reply = {"tasks": [{"component": "c", "role": "guest", "party_id": 1, "results": [TREES, BINS]}]}
    rest = SimpleNamespace(get=lambda *path: reply)
    nodes = frames.trees(rest, "1").set_index(["tree", "node"])
    assert nodes.loc["round 0", "rows"].tolist() == [9, 6, 3]
    assert nodes.loc[("round 0", 0), ["yes", "no"]].tolist() == [1, 2]
    first = frames.bins(rest, "1").query("column == 'age' and bin == 0")
    assert first.set_index("name")["value"].to_dict() == {"good": 5, "bad": 1, "woe": 0.75}


@pytest.mark.parametrize("children", [(0, 1), (1, 1), (1, 3)])
def test_nodes_that_make_no_tree_are_refused(children):
    with pytest.raises(ValueError, match="exactly once"):
        Trees(name="t", trees={"t": [TreeNode(text="a", children=children), TreeNode(text="b"), TreeNode(text="c")]})
