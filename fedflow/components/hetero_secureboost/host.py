"""A host's rounds. Its model is a numbered list of its own splits, with no leaf weights and no sums."""

import hashlib
import os
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict
from functools import cached_property
from typing import Any

from fedflow.components.boosting.columns import BinnedColumns
from fedflow.components.boosting.ensemble import outputs_by_tree, ranked
from fedflow.components.boosting.splits import Criterion
from fedflow.components.boosting.tree import Test
from fedflow.components.hetero_secureboost import eini
from fedflow.components.hetero_secureboost.host_tree import HostTree
from fedflow.components.hetero_secureboost.party import Party, values_of
from fedflow.components.hetero_secureboost.routing import answer_routing
from fedflow.components.hetero_secureboost.turns import turn_at
from fedflow.components.hetero_secureboost.zeros import Zeros
from fedflow.components.receiving import receive, typed
from fedflow.components.training.learner import Description, Fitted, Training
from fedflow.crypto.okamoto_uchiyama import PublicKey
from fedflow.runtime.table import Table
from fedflow.spec.plan import Json
from fedflow.spec.results import Grid, Weights


class Host(Party):
    def fit(self, training: Training) -> Fitted:
        context, parameters = self.context, self.parameters
        columns, key, criterion = self.binned(training.table), self._key, Criterion(parameters.tree_param)
        model, zeros = self._begin(training), Zeros(context, key)
        converged, first = False, training.start["round_count"] if training.start else 0
        for round_ in range(model["round_count"], first + parameters.num_trees):
            turn = turn_at(round_, parameters, context.hosts)
            for outputs in outputs_by_tree(training.classes, parameters) if context.member in turn.hosts else ():
                usable, secret = self.usable(columns, round_, outputs), self._secret(columns, round_, outputs)
                tree = HostTree(context, key, zeros, columns, usable, criterion, secret)
                for test in tree.grow(outputs.stop - outputs.start, len(turn.host_levels), len(model["splits"])):
                    model["splits"].append(asdict(test))
                    model["importance"][test.column] += 1
            model["round_count"] += 1
            converged, checkpoint = receive(context, context.guest, "verdict", _read_verdict)
            if training.end_epoch(round_, lambda: model) or converged:
                break
            if checkpoint:
                training.save_checkpoint(round_ + 1, model)
        return Fitted(model, {"is_converged": converged})

    def score(self, model: Json, tables: Mapping[str, Table]) -> None:
        tests = [Test(**split) for split in model["splits"]]
        for split, table in tables.items():
            if self.hides_paths(split):
                eini.send_scores(self.context, self.parameters, tests, values_of(table, model), len(table))
            else:
                answer_routing(self.context, tests, values_of(table, model), len(table))

    def describe(self, model: Json) -> Description:
        splits = Grid(
            name="splits",
            columns=["split", "rows go left if"],
            rows=[[number, str(Test(**split))] for number, split in enumerate(model["splits"])],
        )
        used = ranked(model)
        return Description({"feature_importance": used}, [Weights(name="feature_importance", values=used), splits])

    @cached_property
    def _key(self) -> PublicKey:
        key = receive(self.context, self.context.guest, "public_key", PublicKey.from_bytes)
        key.prepare()
        return key

    def _begin(self, training: Training) -> Json:
        if training.resumed:
            return dict(training.resumed)
        if training.start:
            self.score(training.start, {"train": training.table})
            return deepcopy(training.start)
        return {
            "hosts": self.host_parties,
            "missing": self.parameters.missing,
            "round_count": 0,
            "splits": [],
            "importance": dict.fromkeys(training.table.features, 0.0),
        }

    def _secret(self, columns: BinnedColumns, round_: int, outputs: slice) -> bytes:
        """The order of a shuffle settles equal gains. To be repeatable it is drawn from what only this host knows."""
        if not self.parameters.tree_param.deterministic:
            return os.urandom(32)
        digest = hashlib.sha256(f"{self.seed} {round_} {outputs.start}:".encode())
        digest.update(columns.bins.tobytes())
        for points in columns.points:
            digest.update(points.tobytes())
        return digest.digest()


def _read_verdict(sent: Any) -> tuple[bool, bool]:
    converged, checkpoint = sent
    return typed(converged, bool), typed(checkpoint, bool)
