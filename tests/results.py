"""Results with parts, for the tests of whatever shows them."""

from fedflow.spec.results import Bin, BinnedColumn, Bins, TreeNode, Trees


def trees_and_bins(name):
    split = TreeNode(text=f"{name} <= 40", children=(1, 2), rows=9)
    trees = {
        "round 0": [split, TreeNode(text="+0.5", rows=6), TreeNode(text="-0.25", rows=3)],
        "round 1": [TreeNode(text="+0.1")],
    }
    bins = [
        Bin(text="<= 40", counts={"good": 5, "bad": 1}, values={"woe": 0.75}),
        Bin(text="missing", counts={"good": 1, "bad": 2}),
    ]
    columns = [
        BinnedColumn(name="age", bins=bins, values={"iv": 0.5}),
        BinnedColumn(name=name, bins=[Bin(text=name, counts={"rows": 9})]),
    ]
    return Trees(name="trees", trees=trees), Bins(name="bins", columns=columns)
