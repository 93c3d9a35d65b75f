"""A scikit-learn logistic regression for FedAvg. The label is the column `y`, and holds 0 and 1."""

import numpy as np
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import log_loss


def as_arrays(table, label):
    features = table.rows.select([name for name in table.features if name != label])
    return np.column_stack([column.to_numpy() for column in features.columns]), table.rows[label].to_numpy()


class SgdLogistic:
    def __init__(self, train, validate, config):
        self.train, self.validate = (as_arrays(table, config.get("label", "y")) for table in (train, validate))
        rate = config.get("learning_rate", 0.01)
        self.model = SGDClassifier("log_loss", penalty=None, learning_rate="constant", eta0=rate, shuffle=False)
        self.model.classes_ = np.array([0, 1])

    def get_parameters(self, config):
        return [np.zeros((1, self.train[0].shape[1])), np.zeros(1)]

    def fit(self, parameters, config):
        if config.get("proximal_mu"):
            raise ValueError("SGDClassifier has no proximal term; leave out proximal_mu")
        self.model.coef_, self.model.intercept_ = parameters
        for _ in range(config.get("epochs", 1)):
            self.model.partial_fit(*self.train)
        return [self.model.coef_, self.model.intercept_], len(self.train[1]), {}

    def evaluate(self, parameters, config):
        self.model.coef_, self.model.intercept_ = parameters
        x, y = self.validate
        return log_loss(y, self.model.predict_proba(x), labels=[0, 1]), len(y), {"accuracy": self.model.score(x, y)}
