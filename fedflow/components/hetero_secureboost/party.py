"""What the guest and the hosts do alike."""

from collections.abc import Iterator, Mapping
from functools import cache, partial

import numpy as np

from fedflow.components.binning.splits import quantile_splits
from fedflow.components.boosting.columns import BinnedColumns, read_column
from fedflow.components.boosting.ensemble import check_warm_start
from fedflow.components.boosting.tree import Rows
from fedflow.components.hetero_secureboost.parameters import SecureBoostParameters
from fedflow.components.hetero_secureboost.routing import Values
from fedflow.components.training.learner import Learner
from fedflow.components.training.matrix import Floats
from fedflow.components.vertical.alignment import check_alignment
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json


class Party(Learner[SecureBoostParameters]):
    def prepare(self, tables: Mapping[str, Table], model: Json | None) -> None:
        parameters = self.parameters
        self.regression = parameters.task_type == "regression"
        if model:
            self._check_model(model)
        if "train" in tables:
            if model:
                check_warm_start(model, parameters, tables["train"].features)
            for table in tables.values():  # rows that cannot be scored should fail before the training
                for name in tables["train"].features:
                    read_column(table, name, **parameters.missing)
        elif model and self.holds_labels:
            self.regression = model["objective"] != "cross_entropy"
        check_alignment(self.context, tables)

    @property
    def host_parties(self) -> list[int]:
        return sorted(host.party for host in self.context.hosts)

    @property
    def seed(self) -> int:
        return self.context.seed if self.parameters.random_seed is None else self.parameters.random_seed

    def hides_paths(self, split: str) -> bool:
        return self.parameters.EINI_inference and split == "predict"

    def binned(self, table: Table) -> BinnedColumns:
        """Reads each column twice, rather than hold a copy of them all."""

        def columns() -> Iterator[Floats]:
            return (read_column(table, name, **self.parameters.missing) for name in table.features)

        points = [quantile_splits(column, self.parameters.bin_num) for column in columns()]
        return BinnedColumns.of(table.features, columns(), points, len(table))

    def usable(self, columns: BinnedColumns, round_: int, outputs: slice) -> Rows:
        """The columns that one tree may use."""
        random = np.random.default_rng([self.seed, self.context.member.party, round_, outputs.start])
        return columns.sample(self.parameters.subsample_feature_rate, random)

    def _check_model(self, model: Json) -> None:
        if not {"hosts", "missing", "rounds" if self.holds_labels else "splits"} <= model.keys():
            raise TaskError(
                "bad_input", "the input model is not a HeteroSecureBoost model; check the DSL's model input"
            )
        if model["hosts"] != self.host_parties:
            detail = f"the model was trained with the hosts {model['hosts']}, but this job has {self.host_parties}"
            raise TaskError("bad_input", f"{detail}; use the same hosts")


def values_of(table: Table, model: Json) -> Values:
    return cache(partial(read_column, table, **model["missing"]))
