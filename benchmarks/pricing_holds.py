"""How often the limits of repaired classes, bands and amounts hold. Each table stands for a population.

Audits train the linear learner, for speed. The estimators take the default one, whose refit they must allow for.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import fairness
from benchmarks.data import BUNDLED, acs_marital_status, public_file, student_dropout
from benchmarks.measuring import print_table

AUDITS, FITS, MOST_PEOPLE = 40, 20, 60_000


class Design(NamedTuple):
    """A population with the columns `y` and `group`, and what is asked of a model for it."""

    name: str
    people: pd.DataFrame
    rows: int
    config: dict[str, Any]
    limit: Mapping[str, Any]
    assess: Mapping[str, Any]

    def holds(self, answers: Any) -> bool:
        require = [{**self.limit, "by": "group"}]
        [finding] = fairness.assess(None, answers, self.people[["group"]], constraints=require, **self.assess).required
        assert finding.value is not None and finding.limit is not None
        return finding.value <= finding.limit

    def draw(self, seed: int) -> pd.DataFrame:
        return self.people.sample(self.rows, replace=True, random_state=seed).reset_index(drop=True)


def _designs() -> Iterator[Design]:
    parity = {"constraint": "demographic_parity", "max_gap": 0.1}
    acs_rows = acs_marital_status()
    # White, Black and all others. The smallest of five groups has too few rows to show any such limit met.
    in_three_groups = replace(acs_rows, groups=np.where(np.isin(acs_rows.groups, (1, 2)), acs_rows.groups, 0))
    for name, rows, size in (
        ("ACS, 5 classes", in_three_groups, 20_000),
        ("Students", student_dropout(), 4424),
    ):
        people = pd.DataFrame(rows.X).add_prefix("x").assign(y=rows.y, group=rows.groups)[:MOST_PEOPLE]
        yield Design(name, people, size, {"task": "multiclass"}, parity, {"multiclass": True})
    acs = pd.read_parquet(public_file("acs_income.parquet")).sample(frac=1, random_state=0).drop(columns="RAC1P")
    acs = acs.rename(columns={"PINCP": "y", "SEX": "group"})
    features, (seen, people) = acs.columns.drop(["y", "group"]), (acs[:20_000], acs[-MOST_PEOPLE:])
    scorer = HistGradientBoostingClassifier(random_state=0).fit(seen[features], seen.y)
    people = people.assign(score=(600 + 60 * scorer.decision_function(people[features])).round())
    bands = {"model": {"score": "score", "threshold": [500, 600, 660]}}
    yield Design("ACS, a score in 4 bands", people, 10_000, bands, parity | {"max_gap": 0.06}, {"threshold": [1, 2, 3]})
    cps = pd.read_csv(BUNDLED / "cps1988.csv.gz").drop(columns=["person", "ethnicity"])
    cps = cps.rename(columns={"log_wage": "y", "parttime": "group"})
    regression, amounts = {"task": "regression"}, {"amounts": True}
    yield Design("CPS log wages, every cut-off", cps, 20_000, regression, parity | {"max_gap": 0.2}, amounts)
    means = {"constraint": "mean_parity", "max_gap": 100}
    yield Design("CPS wages, means", cps.assign(y=np.exp(cps.y)), 20_000, regression, means, amounts)


def _audits(design: Design) -> list[str]:
    data = {"label": "y", "sensitive": ["group"], "repeats": "people"}
    config = (
        {"model": {"kind": "linear"}} | design.config | {"data": data, "require": [{**design.limit, "by": "group"}]}
    )
    config |= {"mitigation": {"methods": ["frontier"]}, "explain": {"drivers": False, "subgroups": False}}
    results = (fairness.audit(design.draw(seed), config) for seed in range(AUDITS))
    held = [design.holds(result.model.predict(design.people)) for result in results if result.verdict == "pass"]
    return [f"{len(held)} of {AUDITS}", str(held.count(False))]


def _estimators(design: Design) -> str:
    kind = {"multiclass": fairness.FairClassifier, "regression": fairness.FairRegressor}.get(
        design.config.get("task", "")
    )
    if kind is None:
        return ""
    encoded, held = pd.get_dummies(design.people.drop(columns=["y", "group"])), []
    for seed in range(FITS):
        rows = np.random.default_rng(seed).integers(len(encoded), size=design.rows)
        model = kind(None, [{**design.limit, "by": "group"}], "inferred", repeats="people")
        model.fit(
            encoded.iloc[rows].to_numpy(float), design.people.y.to_numpy()[rows], design.people.group.to_numpy()[rows]
        )
        if model.report_["assured"]:
            held.append(design.holds(model.predict(encoded.to_numpy(float))))
    return f"{sum(held)} of {len(held)}"


def main() -> None:
    header = ["design", "rows", "audits that passed", "of which wrongly", f"assured fits that held, of {FITS}"]
    print_table(header, [[each.name, f"{each.rows:,}", *_audits(each), _estimators(each)] for each in _designs()])
