"""The guest's rounds. It holds the trees, with only a number for each of the hosts' splits."""

import json
from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fedflow.components.boosting.columns import BinnedColumns
from fedflow.components.boosting.ensemble import Ensemble, outputs_by_tree
from fedflow.components.boosting.growing import ColumnSplitter, grow
from fedflow.components.boosting.objectives import objective_for
from fedflow.components.boosting.splits import Criterion, row_sums
from fedflow.components.boosting.tree import Node, Tree, leaf_values
from fedflow.components.hetero_secureboost import eini
from fedflow.components.hetero_secureboost.guest_tree import grow_with_hosts
from fedflow.components.hetero_secureboost.party import Party, values_of
from fedflow.components.hetero_secureboost.routing import route
from fedflow.components.hetero_secureboost.sampling import goss_factors
from fedflow.components.hetero_secureboost.turns import turn_at
from fedflow.components.training.learner import Description, Fitted, Training
from fedflow.components.training.matrix import Floats
from fedflow.crypto.okamoto_uchiyama import PrivateKey
from fedflow.runtime.table import Table
from fedflow.spec.plan import Json


class _Scored(NamedTuple):
    table: Table
    rounds: int
    scores: Floats


class Guest(Party):
    def fit(self, training: Training) -> Fitted:
        context, parameters, table, labels = self.context, self.parameters, training.table, training.target
        assert labels is not None
        weights = np.ones(len(table)) if training.weights is None else training.weights
        key, columns = self._key, self.binned(table)
        self._scored.clear()
        ensemble, scores = self._begin(training, labels, weights)
        converged, first = False, len(training.start["rounds"]) if training.start else 0
        for round_ in range(len(ensemble), first + parameters.num_trees):
            with np.errstate(over="ignore", invalid="ignore"):  # `add_round` reports a loss that is not finite
                trees = self._grow_round(key, ensemble, columns, scores, labels, weights)
                loss = float(np.average(ensemble.objective.losses(scores, labels), weights=weights))
            converged = ensemble.add_round(trees, loss, parameters)
            training.log_loss(round_, loss)
            self._scored["train"] = _Scored(table, len(ensemble), scores)
            checkpoint = context.checkpoint_due()
            for host in context.hosts:
                context.send(host, "verdict", [converged, checkpoint])
            if training.end_epoch(round_, lambda: ensemble.model) or converged:
                break
            if checkpoint:
                training.save_checkpoint(round_ + 1, {"model": json.dumps(ensemble.model).encode(), "scores": scores})
        return Fitted(ensemble.model, {"is_converged": converged})

    def score(self, model: Json, tables: Mapping[str, Table]) -> dict[str, Floats]:
        ensemble = Ensemble(model)
        return {split: ensemble.predict(self._scores(ensemble, split, table)) for split, table in tables.items()}

    def describe(self, model: Json) -> Description:
        return Ensemble(model).describe()

    @cached_property
    def _key(self) -> PrivateKey:
        key = PrivateKey()
        for host in self.context.hosts:
            self.context.send(host, "public_key", key.public.to_bytes())
        return key

    @cached_property
    def _scored(self) -> dict[str, _Scored]:
        """By split, how far the current fit has scored a table, so that no tree is walked twice."""
        return {}

    def _begin(self, training: Training, labels: Floats, weights: Floats) -> tuple[Ensemble, Floats]:
        if training.resumed:
            return Ensemble(json.loads(training.resumed["model"])), np.array(training.resumed["scores"])
        loss = self.parameters.objective_param
        if training.start:
            ensemble = Ensemble(deepcopy(training.start) | {"objective_parameter": loss.parameter})
            return ensemble, self._scores(ensemble, "train", training.table)
        start = objective_for(loss.objective, loss.parameter, training.classes).start(labels, weights)
        ensemble = Ensemble.empty(self.parameters, training.table.features, start)
        ensemble.model["hosts"] = self.host_parties
        return ensemble, ensemble.first_scores(len(labels))

    def _grow_round(
        self,
        key: PrivateKey,
        ensemble: Ensemble,
        columns: BinnedColumns,
        scores: Floats,
        labels: Floats,
        weights: Floats,
    ) -> list[Tree]:
        """Adds the trees to `scores`."""
        parameters, round_, factors = self.parameters, len(ensemble), np.ones(len(scores))
        gradients, hessians = ensemble.objective.derivatives(scores, labels)
        turn, criterion = turn_at(round_, parameters, self.context.hosts), Criterion(parameters.tree_param)
        if parameters.run_goss:
            factors = goss_factors(gradients * weights[:, None], parameters.top_rate, parameters.other_rate, self.seed)
        trees = []
        for outputs in outputs_by_tree(scores.shape[1], parameters):
            sums = row_sums(gradients[:, outputs], hessians[:, outputs], weights * factors)
            sums[:, -1] = factors > 0
            own = ColumnSplitter(columns, sums, criterion, self.usable(columns, round_, outputs))
            if turn.hosts:
                tree, leaves = grow_with_hosts(self.context, key, turn, own, parameters.learning_rate)
            else:
                tree, leaves = grow(own, len(sums), sums.sum(axis=0), criterion, turn.depth, parameters.learning_rate)
            scores[:, outputs] += leaf_values(tree)[leaves]
            trees.append(tree)
        return trees

    def _scores(self, ensemble: Ensemble, split: str, table: Table) -> Floats:
        values = values_of(table, ensemble.model)
        if self.hides_paths(split):
            start = [Node(0, [])], ensemble.first_scores(1)  # as a tree of one leaf, so that a mask covers it
            return eini.gather_scores(self.context, [start, *ensemble.trees()], values, len(table))
        known = self._scored.get(split)
        if not known or known.table is not table or known.rounds > len(ensemble):
            known = _Scored(table, 0, ensemble.first_scores(len(table)))
        trees, scores = list(ensemble.trees(known.rounds)), known.scores.copy()
        for rows, leaves in route(self.context, [tree for tree, _ in trees], values, len(table)):
            for (_, added), reached in zip(trees, leaves, strict=True):
                scores[rows] += added[reached]
        self._scored[split] = _Scored(table, len(ensemble), scores)
        return scores
