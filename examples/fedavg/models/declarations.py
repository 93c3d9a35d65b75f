"""Names the two models. Only the tasks that train one import its library."""

from fedflow.components import fedavg

MODULES = (
    fedavg.model("SgdLogistic", "sgd_logistic:SgdLogistic", version=1, metrics=("accuracy",)),
    fedavg.model("TorchMlp", "torch_mlp:TorchMlp", version=1, metrics=("accuracy",)),
)
