"""The benchmarks' data as plain matrices, so that every contestant gets the same features."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fairness.data.arrays import Array

BUNDLED = Path(__file__).parent.parent / "configs" / "data"


class MissingDataError(Exception):
    pass


@dataclass(frozen=True)
class Rows:
    X: Array
    y: Array
    groups: Array

    def split(self, seed: int, fit: int | None = None, new: int | None = None) -> tuple["Rows", "Rows"]:
        """70% to fit and the rest as new rows, unless sizes are given."""
        order = np.random.default_rng(seed).permutation(len(self.y))
        parts = np.split(order, [fit or round(0.7 * len(order))])
        first, second = (Rows(self.X[rows], self.y[rows], self.groups[rows]) for rows in (parts[0], parts[1][:new]))
        return first, second


def public_file(name: str) -> Path:
    path = Path(os.environ.get("EVENHAND_DATA", "")) / name
    if not path.exists():
        raise MissingDataError(f"set EVENHAND_DATA to a folder that holds {name}")
    return path


def _rows(features: pd.DataFrame, labels: pd.Series, groups: pd.Series) -> Rows:
    codes = features.apply(lambda column: pd.factorize(column, sort=True)[0] if column.dtype == "str" else column)
    return Rows(codes.to_numpy(dtype=float), labels.to_numpy(), pd.factorize(groups, sort=True)[0])


def acs_income(by: str) -> Rows:
    """By sex, or by race in four groups: White, Black, Asian and all others."""
    frame = pd.read_parquet(public_file("acs_income.parquet"))
    groups = frame.SEX if by == "sex" else frame.RAC1P.where(frame.RAC1P.isin([0, 1, 5]), -1)
    return _rows(frame.drop(columns=["PINCP", "SEX", "RAC1P"]), frame.PINCP.astype(int), groups)


def acs_marital_status() -> Rows:
    """Five classes, by race in five groups: White, Black, Asian, some other race, and all the rest. In random order."""
    frame = pd.read_parquet(public_file("acs_income.parquet")).sample(frac=1, random_state=0)
    groups = frame.RAC1P.where(frame.RAC1P.isin([0, 1, 5, 7]), -1)
    return _rows(frame.drop(columns=["MAR", "SEX", "RAC1P"]), frame.MAR.astype(int) - 1, groups)


def student_dropout() -> Rows:
    """Dropout, enrolled or graduate, by gender."""
    frame = pd.read_csv(public_file("student-dropout.csv"), sep=";")
    return _rows(frame.drop(columns=["Target", "Gender"]), frame.Target.astype("category").cat.codes, frame.Gender)


def adult() -> Rows:
    frame = pd.read_csv(BUNDLED / "adult.csv.gz")
    return _rows(frame.drop(columns=["income", "sex", "race", "fnlwgt"]), (frame.income == ">50K") * 1, frame.sex)


def compas() -> Rows:
    """The two largest race groups."""
    frame = pd.read_csv(public_file("compas.csv")).query("race in ['African-American', 'Caucasian']")
    features = ["age", "juv_fel_count", "juv_misd_count", "juv_other_count", "priors_count", "c_charge_degree"]
    return _rows(frame[features], frame.two_year_recid, frame.race)


def cps_wages() -> Rows:
    frame = pd.read_csv(BUNDLED / "cps1988.csv.gz")
    features = pd.get_dummies(frame[["education", "experience", "smsa", "region"]], drop_first=True)
    return _rows(features.assign(squared=frame.experience**2 / 100), frame.log_wage, frame.parttime)


@dataclass(frozen=True)
class Population:
    """A whole table as it is saved, and the `data` section that describes it."""

    frame: pd.DataFrame
    data: dict[str, object]
    objective: str = "accuracy"


def populations() -> dict[str, Population]:
    """Adult, ACS income and credit default, each by sex."""
    adult_frame = pd.read_csv(BUNDLED / "adult.csv.gz").drop(columns=["fnlwgt", "race"])
    acs = pd.read_parquet(public_file("acs_income.parquet")).drop(columns="RAC1P").rename(columns={"SEX": "sex"})
    credit = pd.read_excel(public_file("default of credit card clients.xlsx"), header=1).drop(columns="ID")
    credit = credit.rename(columns={"SEX": "sex", "default payment next month": "defaulted"})
    by_sex = {"sensitive": ["sex"]}
    return {
        "Adult": Population(adult_frame, {"label": "income", "positive": ">50K", **by_sex}),
        "ACS": Population(acs.sample(100_000, random_state=0), {"label": "PINCP", **by_sex}),
        "Credit default": Population(
            credit, {"label": "defaulted", "positive_is": "adverse", **by_sex}, "balanced_accuracy"
        ),
    }
