"""Names the two models. Only the tasks that train one import its library."""

from fedflow.module import fedavg_model

MODULES = (
    fedavg_model("SgdLogistic", "sgd_logistic:SgdLogistic", version=1, metrics=("accuracy",)),
    fedavg_model("TorchMlp", "torch_mlp:TorchMlp", version=1, metrics=("accuracy",)),
)
