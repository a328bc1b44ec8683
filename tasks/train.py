"""The train stage: split the rows, train the baseline, and mitigate it."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from fairness.auditing import pipeline
from fairness.auditing.preparation import Splits, prepare
from fairness.config.schema import BUILT_IN_KINDS, Config, ModelConfig
from fairness.data.reading import Table
from fairness.mitigation.methods import run_method
from fairness.results.audit import Skipped
from fairness.training.candidates import Baseline, Proposal
from fairness.training.development import Development
from tasks.orchestration.cache import TrainingCache
from tasks.orchestration.runners import training_runner
from tasks.stage import stage
from tasks.system.progress import progress, warn
from tasks.tracking.models import storage_warning

TRIAL_ROWS = 300


@stage("Splitting the rows")
def split_data(table: Table, config: Config) -> Splits:
    """Split a validated table into development and test rows, encode its features, and screen them for leaks."""
    splits = prepare(table, config)
    progress(f"Split into {len(splits.development.labels):,} development and {len(splits.test.labels):,} test rows")
    return splits


@stage("Checking that the model can be stored")
def check_storage(development: Development, model: ModelConfig) -> str | None:
    """Fit the user's own estimator on a few rows, and warn of anything that would keep it from being stored."""
    if model.kind in BUILT_IN_KINDS:
        return None
    try:
        fitted = development.fit(np.arange(min(len(development.labels), TRIAL_ROWS)))
    except Exception:  # it may need more rows; training says so if that is not the cause
        fitted = development.learner.estimator
    if problem := storage_warning(fitted, model):
        warn(problem)
    return problem


@stage("Training the baseline")
def train_baseline(development: Development) -> Baseline:
    """Train the model with no mitigation on `splits.development`."""
    _one_blas_thread()
    return pipeline.train(development)


@stage("Mitigating with {method}", run_name="mitigate-{method}")
def mitigate(method: str, development: Development, baseline: Baseline) -> Proposal | Skipped:
    """Run one of the methods of `mitigation.methods`. One that does not apply, or fails, gives the reason instead."""
    _one_blas_thread()
    return run_method(method, development, baseline)


def train_candidates(
    development: Development, methods: Sequence[str], cache: TrainingCache, dask: str | None = None
) -> tuple[Baseline, list[Proposal | Skipped]]:
    """Run `train_baseline`, then `mitigate` for all methods at once, but for what the cache holds. Call it in a flow.

    Parameters
    ----------
    development
        The development rows of `split_data`.
    methods
        The names of the mitigation methods. Their outcomes are returned in this order, after the baseline.
    cache
        It is read and written here, not in the tasks: a Dask worker need not share our home.
    dask
        As `operations.dask`. By default the flow's own task runner is used.
    """
    _one_blas_thread()
    methods = list(dict.fromkeys(methods))
    done = {step: found for step in ("baseline", *methods) if (found := cache.load(step)) is not None}
    if done:
        progress(f"Reused from an unfinished audit: {', '.join(done)}")
    if len(done) <= len(methods):
        with training_runner(dask, len(methods)) as runner:
            if "baseline" not in done:
                [done["baseline"]] = runner.results([runner.submit(train_baseline, development=development)])
                cache.save("baseline", done["baseline"])
                progress("Trained the baseline")
            futures = [
                runner.submit(mitigate, method=method, development=development, baseline=done["baseline"])
                for method in methods
                if method not in done
            ]
            for outcome in runner.results(futures):
                done[outcome.method] = outcome
                if isinstance(outcome, Skipped):
                    progress(f"{outcome.status.capitalize()}: {outcome.method}")
                else:
                    cache.save(outcome.method, outcome)
                    progress(f"Mitigated with {outcome.method}")
    return done["baseline"], [done[method] for method in methods]


def _one_blas_thread() -> None:
    """For the whole process and for good, since tasks overlap: sums then add up alike on any machine."""
    threadpool_limits(1, user_api="blas")
