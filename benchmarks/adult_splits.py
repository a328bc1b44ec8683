"""The example audit, with the frontier method, on ten splits of Adult."""

from benchmarks.data import BUNDLED
from benchmarks.measuring import print_table
from fairness.auditing.decision import decide
from fairness.auditing.preparation import prepare
from fairness.config.loading import load_config
from fairness.data.roles import read_data
from fairness.mitigation.methods import run_method
from fairness.results.audit import winner_of
from fairness.training.development import train_baseline

SPLITS = 10


def main() -> None:
    config = load_config(BUNDLED.parent / "adult.yaml")
    table, rows = read_data(config.data), []
    for seed in range(SPLITS):
        splits = prepare(table, config.model_copy(update={"data": config.data.model_copy(update={"split_seed": seed})}))
        baseline = train_baseline(splits.development)
        result = decide(splits, baseline, [run_method("frontier", splits.development, baseline)]).result
        plain, winner = result["candidates"][0], winner_of(result)
        gap = winner["assessment"]["constraints"][0]["value"]
        rows.append([seed, result["verdict"], f"{gap:.3f}", f"{winner['accuracy']:.4f}", f"{plain['accuracy']:.4f}"])
    print_table(["split_seed", "verdict", "gap", "accuracy", "baseline's accuracy"], rows)
