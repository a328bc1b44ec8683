"""What ids cost the monitor: a large batch with them, and as a log with a join, against the same rows without."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fairness
from benchmarks.measuring import print_table, timed
from fairness.config.schema import Config
from fairness.monitoring import reading
from fairness.monitoring.monitor import Watched, assess_batch, monitor_result, weigh_batch
from fairness.promotion.provenance import provenance_of
from fairness.results.validation import Validation

ROWS, RUNS = 500_000, 3


def _rows(count: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, 4)).round(4)).add_prefix("x")
    return frame.assign(
        person=[f"{seed}-{number:08X}" for number in rng.permutation(count)],
        sex=rng.choice(["female", "male"], count),
        approved=np.where(2 * frame["x0"] + rng.logistic(size=count) > 0, "yes", "no"),
    )


def _config(path: Path, key: str | None, decision: str | None = None) -> Config:
    return Config.model_validate(
        {
            "name": "loans",
            "data": {"path": str(path), "label": "approved", "id": key, "sensitive": ["sex"]},
            "model": {"kind": "linear"},
            "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.15}],
            "mitigation": {"methods": []},
            "operations": {"monitor_decision": decision},
        }
    )


def _monitor(config: Config, champion: Watched, join: Path | None = None) -> None:
    """From the file to the result and the stored evidence, without Prefect, MLflow and Great Expectations."""
    decision = config.operations.monitor_decision
    model, people = None if decision else champion.model, reading.read_people(str(join), config) if join else None
    table = reading.read_batch(config.data, model, decision, None, champion.version, people)
    findings = assess_batch(table, config, model, champion.audit)
    ledger = weigh_batch(None, findings, config, champion)
    monitor_result(findings, ledger, Validation.of([]), champion, config, "")
    ledger.model_dump_json()


def main() -> None:
    """Print each way's processor time, the least of some runs, and its ratio to the first."""
    with tempfile.TemporaryDirectory() as scratch:
        plain, named, log = (Path(scratch) / f"{name}.csv" for name in ("plain", "named", "log"))
        training, batch = _rows(5000, 0), _rows(ROWS, 1)
        audit = fairness.audit(training, _config(named, "person").model_dump(exclude_unset=True))
        provenance = provenance_of(training, audit.data.features, audit.settings.data, None)
        champion = Watched("1", "", audit.model, audit, provenance=provenance)
        batch.to_csv(named, index=False)
        batch.drop(columns="person").to_csv(plain, index=False)
        times = pd.date_range("2026-01-01", periods=ROWS, freq="1001ms").strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        decided = {"time": times, "model_version": 1, "prediction": audit.model.predict(batch), "score": batch["x0"]}
        batch[["person"]].assign(**decided).to_csv(log, index=False)
        ways = {
            "no ids": partial(_monitor, _config(plain, None), champion),
            "ids": partial(_monitor, _config(named, "person"), champion),
            "a log, with --join": partial(_monitor, _config(log, "person", "prediction"), champion, named),
        }
        seconds = np.min([[timed(way)[1] for way in ways.values()] for _ in range(RUNS)], axis=0)
    rows = [[name, f"{own:.1f}", f"{own / seconds[0]:.2f}"] for name, own in zip(ways, seconds, strict=True)]
    print_table([f"{ROWS:,} rows", "seconds", "ratio"], rows)
