"""Write the tables of the scorecard tutorial beside this file. No row describes a real person."""

import csv
from pathlib import Path

import numpy as np

random = np.random.default_rng(0)


def customers(first_id: int, count: int, more_debt: float) -> dict[str, np.ndarray]:
    age = random.integers(21, 70, count)
    income = random.lognormal(3.7, 0.4, count)
    debt = random.beta(2, 5, count) + more_debt
    late = random.poisson(0.6, count)
    basket = random.lognormal(3.6, 0.35, count)
    undeclared = random.random(count) < 0.12
    risk = -5.2 + 5.5 * debt - 2 * (np.log(income) - 3.7) + 0.7 * undeclared - 0.03 * (age - 45) + 0.8 * (late - 0.6)
    return {
        "id": np.arange(first_id, first_id + count),
        "defaulted": (random.random(count) < 1 / (1 + np.exp(-risk))).astype(int),
        "age": age,
        "income": np.where(undeclared, "", income.round().astype(int).astype(str)),
        "debt_ratio": debt.round(2),
        "joint_account": random.integers(0, 2, count),
        "late_payments": late,
        "basket": np.where(random.random(count) < 0.05, "", basket.round().astype(int).astype(str)),
    }


def write(name: str, table: dict[str, np.ndarray], columns: list[str], rows: slice) -> None:
    with Path(__file__).with_name(f"{name}.csv").open("w", newline="") as file:
        cells = zip(*(table[column][rows] for column in ["id", *columns]), strict=True)
        csv.writer(file, lineterminator="\n").writerows([["id", *columns], *cells])


LENDER, SHOP = ["age", "income", "debt_ratio", "joint_account"], ["late_payments", "basket"]
for month, first_id, more_debt in (("january", 1000, 0), ("february", 3000, 0.06)):
    table = customers(first_id, 1600, more_debt)
    write(f"lender.{month}", table, ["defaulted", *LENDER], slice(None, -50))
    write(f"shop.{month}", table, SHOP, slice(50, None))
table = customers(5000, 20, 0.06)
write("applicants", table, LENDER, slice(None))
write("shop.march", table, SHOP, slice(2, None))
