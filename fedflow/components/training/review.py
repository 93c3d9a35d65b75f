"""What can be said of any learner's component at submit."""

from fedflow.components.training.messages import trains
from fedflow.spec.errors import Remark
from fedflow.spec.module import Review, Usage


def review_training(usage: Usage) -> Review:
    if not trains(usage):
        idle = Remark("", "connect train_data to train, or a model to predict with")
        return Review() if usage.has_model else Review(faults=(idle,))
    parameters = usage.agreed
    validation, folds = parameters.validation, parameters.cv_param
    faults, notes = [], []
    if validation.early_stopping_rounds:
        inside = parameters.callback_param.early_stopping_rounds == validation.early_stopping_rounds
        path = "callback_param.early_stopping_rounds" if inside else "early_stopping_rounds"
        if not validation.validation_freqs:
            faults.append(Remark(path, "early stopping needs validation_freqs"))
        if "validate_data" not in usage.inputs and not folds.need_cv:
            faults.append(Remark(path, "early stopping needs rows to judge by; connect validate_data"))
    if folds.need_cv:
        if folds.n_splits < 2:
            faults.append(Remark("cv_param.n_splits", "cross-validation needs at least 2 folds"))
        if unused := sorted(usage.inputs - {"train_data"}) + ["the input model"] * usage.has_model:
            notes.append(Remark("cv_param.need_cv", f"cross-validation does not use {' or '.join(unused)}"))
    return Review(tuple(faults), tuple(notes))


def review_horizontal(usage: Usage) -> Review:
    review = review_training(usage)
    if not trains(usage):
        return review
    roles = [member.role for member in usage.parameters]
    if roles.count("guest") != 1 or "host" not in roles:
        return Review(faults=(Remark("", "training needs one guest and at least one host"),))
    if len({member.party for member in usage.parameters}) == 2:
        note = Remark("", "with only two parties, each can work out the other's update and row count from the sums")
        return Review(review.faults, (*review.notes, note))
    return review
