"""The messages of vertical boosting."""

from fedflow.components.training.messages import AT_MOST, VERTICAL_MESSAGES, trains
from fedflow.components.vertical.messages import ALIGNMENT_MESSAGES
from fedflow.spec.module import Message, Usage


def _hides_paths(usage: Usage) -> bool:
    return usage.agreed.EINI_inference and "test_data" in usage.inputs


def _shows_paths(usage: Usage) -> bool:
    return not usage.agreed.EINI_inference or usage.inputs != {"test_data"}


def _rounds(usage: Usage) -> int:
    folds = usage.agreed.cv_param
    return int(usage.agreed.num_trees * (folds.n_splits if folds.need_cv else 1))


_SAMPLED = "for each tree, the rows that it learns from: all, or with run_goss mostly those with large errors"
_SUMS = (
    "for each node, the sums of gradients and hessians on one side of every split that the host could make, shuffled, "
    "with no column or threshold"
)
_VERDICT = f"after each round, whether training has converged or saves a checkpoint{AT_MOST}"

MESSAGES = (
    *ALIGNMENT_MESSAGES,
    *VERTICAL_MESSAGES,
    Message("public_key", "guest", "host", "a fresh public key", trains, lambda _: 1),
    Message("sampled_rows", "guest", "host", _SAMPLED, trains),
    Message("gradients", "guest", "host", "each row's gradient and hessian, as ciphertext", trains),
    Message("nodes", "guest", "host", "at each level of a tree, which rows share a node", trains),
    Message("split_sums", "host", "guest", _SUMS, trains),
    Message("chosen", "guest", "host", "which of the host's splits are the best of their nodes", trains),
    Message("sides", "host", "guest", "for each chosen split, a number for it and which rows go left", trains),
    Message("verdict", "guest", "host", _VERDICT, trains, _rounds),
    Message("rows_at_splits", "guest", "host", "which of the rows being scored reach the host's splits", _shows_paths),
    Message("directions", "host", "guest", "which way each row goes at the host's splits on its path", _shows_paths),
    Message("tree_shapes", "guest", "host", "a fresh public key, and the leaves below the host's splits", _hides_paths),
    Message("leaf_values", "guest", "host", "ciphertext under the guest's key", _hides_paths),
    Message("leaf_values", "host", "host", "ciphertext under the guest's key", _hides_paths),
    Message("leaf_sums", "host", "guest", "each row's score, without its path", _hides_paths),
)
