"""Let Optuna choose a federated model's parameters. Each trial is a job, and only the first intersects the ids.

It plays both parties, so it needs a standalone site (`fedflow server`), and `pip install optuna pandas`.
"""

import argparse
from pathlib import Path

import optuna
import pandas as pd

import fedflow

CONF = Path(__file__).resolve().parents[1] / "conf"


def upload(client: fedflow.Client) -> dict[str, object]:
    """Upload each party's rows, and give the parameters that point the demo's job at them."""
    parameters: dict[str, object] = {"guest[0].transform_train.label_name": "defaulted"}
    for role, party in (("guest", "lender"), ("host", "shop")):
        rows = pd.read_csv(CONF / f"examples/example.{party}.csv", dtype={"id": str})
        held_out = rows["id"].str.endswith(("0", "1", "2"))  # both parties hold out the same customers
        for split, part in (("train", rows[~held_out]), ("held_out", rows[held_out])):
            client.upload(part, f"optuna.{party}_{split}", drop=True)
            parameters[f"{role}[0].read_{split}.table"] = {"namespace": "optuna", "name": f"{party}_{split}"}
    return parameters


def search(client: fedflow.Client, trials: int) -> optuna.Study:
    fixed = upload(client)

    def objective(trial: optuna.Trial) -> float:
        chosen = {
            "hetero_lr.alpha": trial.suggest_float("alpha", 1e-4, 1, log=True),
            "hetero_lr.learning_rate": trial.suggest_float("learning_rate", 0.01, 0.5, log=True),
            "hetero_lr.max_iter": trial.suggest_int("max_iter", 2, 6),
        }
        job = client.submit(
            CONF / "demo/demo_conf.json",
            CONF / "demo/demo_dsl.json",
            parameters=fixed | chosen,
            tags=["optuna"],
            reuse=True,
        )
        trial.set_user_attr("job_id", job.id)
        metrics = job.wait(progress=False).metrics()
        return metrics.query("component == 'evaluation' and split == 'validate' and metric == 'auc'")["value"].item()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=trials, catch=fedflow.JobFailed)  # a failed job fails only its trial
    return study


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    with fedflow.Client() as client:
        best = search(client, parser.parse_args().trials).best_trial
    print(f"The best validation AUC is {best.value:.3f}, of job {best.user_attrs['job_id']}, with {best.params}")
