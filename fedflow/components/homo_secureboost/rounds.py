"""Boosting over rows that several members hold.

The trees are those of Chen and Guestrin, "XGBoost" (KDD 2016), grown from histograms that are added up securely.

1. The members find each column's quantiles over all rows (`binning.horizontal`), and bin their own rows by them.
2. For each level of a tree, every member adds up its rows' gradients, hessians and count by node, column and bin. Of
   two siblings only the smaller is added up; the other is their parent less that one.
3. A secure sum opens the total of these histograms. All members choose the same splits from it.
4. After each round they add up the loss.

Every member learns the summed histograms and the whole model. No member's own histogram is opened.
"""

import json
from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from fedflow.components.binning.horizontal import pooled_quantile_splits
from fedflow.components.boosting.columns import BinnedColumns, read_column
from fedflow.components.boosting.ensemble import Ensemble, outputs_by_tree
from fedflow.components.boosting.growing import ColumnSplitter, grow
from fedflow.components.boosting.objectives import objective_for
from fedflow.components.boosting.splits import Criterion, row_sums
from fedflow.components.boosting.tree import Tree, leaf_values
from fedflow.components.homo_secureboost import HomoSecureBoostParameters
from fedflow.components.homo_secureboost.pooling import Pool
from fedflow.components.homo_secureboost.scoring import add_scores
from fedflow.components.training.learner import Fitted, Training
from fedflow.components.training.matrix import Floats
from fedflow.components.training.secure_sum import SecureSum
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError


class Rounds:
    """One fit. Raises OverflowError if a sum is too large, or is not a number."""

    def __init__(
        self, context: Context, parameters: HomoSecureBoostParameters, training: Training, names: Sequence[str]
    ) -> None:
        assert training.target is not None
        self._parameters, self._training, self._labels = parameters, training, training.target
        self._weights = np.ones(len(training.table)) if training.weights is None else training.weights
        self._seed = context.seed if parameters.random_seed is None else parameters.random_seed
        self._sums, self._members = SecureSum(context), 1 + len(context.hosts)
        values = {name: read_column(training.table, name, **parameters.missing) for name in names}
        points = pooled_quantile_splits(self._sums, list(values.values()), parameters.bin_num, parameters.binning_error)
        self._columns = BinnedColumns.of(names, values.values(), points, len(training.table))

    def run(self) -> Fitted:
        training, parameters = self._training, self._parameters
        ensemble, converged = self._begin(), False
        scores = add_scores(ensemble.first_scores(len(self._labels)), ensemble, training.table)
        first = len(training.start["rounds"]) if training.start else 0
        for round_ in range(len(ensemble), first + parameters.num_trees):
            with np.errstate(over="ignore", invalid="ignore"):  # the sums refuse what is not finite
                trees = self._grow_round(ensemble, scores)
                loss, checkpoint_due = self._mean(ensemble.objective.losses(scores, self._labels))
            converged = ensemble.add_round(trees, loss, parameters)
            training.log_loss(round_, loss)
            if training.end_epoch(round_, lambda: ensemble.model) or converged:
                break
            if checkpoint_due:
                training.save_checkpoint(round_ + 1, json.dumps(ensemble.model).encode())
        return Fitted(ensemble.model, {"is_converged": converged})

    def _begin(self) -> Ensemble:
        training, loss = self._training, self._parameters.objective_param
        if training.resumed:
            return Ensemble(json.loads(training.resumed))
        if training.start:
            return Ensemble(deepcopy(training.start) | {"objective_parameter": loss.parameter})
        if loss.objective == "tweedie" and self._labels.min() < 0:
            raise TaskError("bad_input", "the tweedie objective needs labels that are not negative")
        mean = 0.0 if training.classes else self._mean(self._labels)[0]
        start = objective_for(loss.objective, loss.parameter, training.classes).start(np.array([mean]), np.ones(1))
        return Ensemble.empty(self._parameters, self._columns.names, start)

    def _grow_round(self, ensemble: Ensemble, scores: Floats) -> list[Tree]:
        """Adds the trees to `scores`."""
        parameters, columns, criterion = self._parameters, self._columns, Criterion(self._parameters.tree_param)
        gradients, hessians = ensemble.objective.derivatives(scores, self._labels)
        trees = []
        for outputs in outputs_by_tree(scores.shape[1], parameters):
            sums = row_sums(gradients[:, outputs], hessians[:, outputs], self._weights)
            pool = Pool.fitting(self._sums, self._members, sums)
            random = np.random.default_rng([self._seed, len(ensemble), outputs.start])
            usable = columns.sample(parameters.subsample_feature_rate, random)
            splitter = ColumnSplitter(columns, sums, criterion, usable, pool.values)
            totals, depth = pool.values(sums.sum(axis=0)), parameters.tree_param.max_depth
            tree, leaves = grow(splitter, len(sums), totals, criterion, depth, parameters.learning_rate)
            scores[:, outputs] += leaf_values(tree)[leaves]
            trees.append(tree)
        return trees

    def _mean(self, values: Floats) -> tuple[float, bool]:
        """The weighted mean over all members' rows, and whether a checkpoint is due."""
        own = np.array([[values @ self._weights, self._weights.sum()]])
        total = Pool.fitting(self._sums, self._members, own).add(own[0])
        if not total.values[1]:
            raise TaskError("bad_input", "the sample weights are too small to add up; scale them up")
        return float(total.values[0] / total.values[1]), total.checkpoint_due
