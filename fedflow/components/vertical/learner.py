"""What every vertical linear model does in the training frame. A subclass gives the loss, and what a score means."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fedflow.components.training.learner import Description, Fitted, Learner, Training
from fedflow.components.training.matrix import Floats, feature_matrix
from fedflow.components.training.optimizer import initial_weights
from fedflow.components.training.warm_start import warm_weights
from fedflow.components.vertical.alignment import check_alignment
from fedflow.components.vertical.batches import Rows, draw_batches, smallest_batch
from fedflow.components.vertical.descent import Descent, Gradient, OwnWeights, Steps, epochs_of
from fedflow.components.vertical.design import Design
from fedflow.components.vertical.parameters import VerticalParameters
from fedflow.components.vertical.peers import Team, introduce
from fedflow.components.vertical.scoring import gather_scores, send_scores
from fedflow.components.vertical.share import Share, Split
from fedflow.components.vertical.shared_descent import SharedProducts, SharedWeights
from fedflow.components.vertical.sshe import SSHEParameters
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json
from fedflow.spec.results import Weights

Settings = TypeVar("Settings", bound=VerticalParameters)


@dataclass(frozen=True)
class _Problem:
    """What the fits on one table share."""

    table: Table
    design: Design
    team: Team
    visits: list[int]  # the batch of each step of an epoch
    gradient: Gradient | SharedProducts


class VerticalLearner(Learner[Settings]):
    signed_weights = True
    _problem: _Problem | None = None
    _raised_batch_size: int | None = None

    @abstractmethod
    def gradient(self, table: Table, team: Team, design: Design, batches: Sequence[Rows]) -> Gradient | SharedProducts:
        """All members call it together, once for each table."""

    def features(self, table: Table) -> list[str]:
        return table.features

    def targets(self, table: Table, target: Floats) -> tuple[Floats, Floats]:
        """The guest's label columns, which are the same for all fits on a table, and this fit's factor for each."""
        return target[:, None], np.ones(1)

    def as_model(self, share: Share, epochs: int) -> Json:
        return share.as_model() | {"hosts": self._hosts, "epochs": epochs}

    def prepare(self, tables: Mapping[str, Table], model: Json | None) -> None:
        check_alignment(self.context, tables)
        if model is not None and not model.keys() >= {"weights", "intercept", "hosts"}:
            raise TaskError("bad_input", "the input model is not a vertical linear model; check the DSL's model input")
        if model is not None and model["hosts"] != self._hosts:
            # Without one host's part the scores would be wrong, and nothing would show it.
            detail = f"the model was trained with the hosts {model['hosts']}, but this job has {self._hosts}"
            raise TaskError("bad_input", f"{detail}; use the same hosts")
        for table in tables.values() if "train" in tables else ():
            feature_matrix(table, self.features(tables["train"]))  # rather than fail after the training

    def fit(self, training: Training) -> Fitted:
        if training.start and (epochs := epochs_of(training.start)) >= self.parameters.max_iter:
            self.context.log.warning("the model already has %d epochs, so max_iter leaves none to train", epochs)
            return Fitted(training.start, {"is_converged": False, "iterations": epochs})
        try:
            with np.errstate(over="raise", invalid="raise"):
                team, steps = self._start(training)
                return Descent(self.context, self.parameters, team, training).run(steps, self.as_model)
        except FloatingPointError as error:
            detail = "training diverged: a value grew too large for a floating-point number"
            raise TaskError("diverged", detail) from error

    def margins(self, model: Json, tables: Mapping[str, Table]) -> dict[str, Floats]:
        """Each row's weighted sum over all members' columns. A host takes part, and gets none."""
        if self.holds_labels:
            return gather_scores(self.context, Share.from_model(model), tables)
        send_scores(self.context, Share.from_model(model), tables)
        return {}

    def describe(self, model: Json) -> Description:
        shown = dict(model["weights"])
        if self._has_intercept:
            shown["(intercept)" if "intercept" in shown else "intercept"] = model["intercept"]
        results = [Weights(name="weights", values=shown)] if shown else []
        raised = {"batch_size_raised_to": self._raised_batch_size} if self._raised_batch_size else {}
        return Description({"coef": model["weights"], "intercept": model["intercept"], **raised}, results)

    @property
    def _hosts(self) -> list[int]:
        return sorted(host.party for host in self.context.hosts)

    @property
    def _has_intercept(self) -> bool:
        return self.holds_labels and self.parameters.init_param.fit_intercept

    def _start(self, training: Training) -> tuple[Team, Steps]:
        parameters, table, features = self.parameters, training.table, self.features(training.table)
        if not features and not self._has_intercept:
            raise TaskError("bad_input", f"{self.context.member} has no feature columns to train on")
        hides = isinstance(parameters, SSHEParameters) and parameters.reveal_strategy != "respectively"
        first, split = self._first_weights(features, training.start, hides=hides)
        unlabelled = np.zeros((len(table), 0)), np.zeros(0)
        targets, mix = unlabelled if training.target is None else self.targets(table, training.target)
        if self._problem is None or self._problem.table is not table:
            matrix = feature_matrix(table, features, intercept=self._has_intercept)
            self._problem = self._pose(table, Design(features, matrix, targets, training.scaled_weights))
        problem = self._problem
        if isinstance(problem.gradient, SharedProducts):
            shared = SharedWeights(parameters, problem.gradient, mix, first, split=split, open_to_host=not hides)
            return problem.team, shared
        return problem.team, OwnWeights(parameters, problem.design, problem.gradient, problem.visits, mix, first)

    def _pose(self, table: Table, design: Design) -> _Problem:
        context = self.context
        team = introduce(context, len(design.features), design.width, weighted=design.sample_weights is not None)
        if len(team.peers) > 1 and (design.sample_weights is not None or any(peer.weighted for peer in team.peers)):
            raise TaskError("bad_input", "sample weights need a single host; train with one, or without the weights")
        widest = max(len(design.features), *(peer.features for peer in team.peers))
        folds = self.parameters.cv_param.n_splits if self.parameters.cv_param.need_cv else 1
        batches = draw_batches(len(table), self.parameters.batch_size, widest, context.seed, folds)
        passes = 1
        if 0 < (asked := self.parameters.batch_size) < (minimum := smallest_batch(widest, folds)):
            # Fewer steps would train less than was asked. More on the same batches reveal what more epochs would.
            self._raised_batch_size, passes = minimum, math.ceil(len(table) / asked / len(batches))
            context.log.warning("batch_size is raised from %d to %d: a smaller batch would reveal rows", asked, minimum)
        visits = [*range(len(batches))] * passes
        return _Problem(table, design, team, visits, self.gradient(table, team, design, batches))

    def _first_weights(self, features: list[str], start: Json | None, *, hides: bool) -> tuple[Floats, Split | None]:
        context = self.context
        if start is None:
            size, stream = len(features) + self._has_intercept, (context.guest, *context.hosts).index(context.member)
            return initial_weights(self.parameters.init_param, size, context.seed, stream=stream), None
        share = Share.from_model(start)
        if share.split and not hides:
            detail = "the model to start from hides the host's weights; set reveal_strategy to encrypted_reveal_in_host"
            raise TaskError("bad_parameters", detail)
        weights = dict.fromkeys(share.split.columns, 0.0) | share.weights if share.split else share.weights
        first = warm_weights(weights, share.intercept, features, fit_intercept=self._has_intercept)
        if share.split and share.split.columns not in ([], features):
            raise TaskError("different_from_model", "a warm start from hidden weights needs their order of columns")
        return first, share.split
