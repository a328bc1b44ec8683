"""Train the baseline and the mitigated models, or take them from the cache."""

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.futures import as_completed
from threadpoolctl import threadpool_limits

from fairness.config.schema import Config
from fairness.errors import InputError
from fairness.mitigation.methods import Skipped, run_method
from fairness.training.development import Baseline, Candidate, Development, train_baseline
from tasks.orchestration.cache import TrainingCache
from tasks.orchestration.runners import Parcel, training_runner
from tasks.system.progress import progress


def train_candidates(
    config: Config, development: Development, cache: TrainingCache
) -> tuple[Baseline, list[Candidate | Skipped]]:
    """The cache is read and written here, not in the tasks: a Dask worker need not share our home."""
    _one_blas_thread()
    methods = list(dict.fromkeys(config.mitigation.methods))
    done = {step: found for step in ("baseline", *methods) if (found := cache.load(step)) is not None}
    if done:
        progress(f"Reused from an unfinished audit: {', '.join(done)}")
    if len(done) <= len(methods):
        with training_runner(config.operations.dask, len(methods)) as runner:
            rows = runner.share(development)
            if "baseline" not in done:
                done["baseline"] = runner.submit(train, {"development": rows}).result().content
                cache.save("baseline", done["baseline"])
                progress("Trained the baseline")
            shared = {"development": rows, "baseline": runner.share(done["baseline"])}
            futures = [runner.submit(mitigate, {"method": name, **shared}) for name in methods if name not in done]
            for future in as_completed(futures):
                outcome = future.result().content
                done[outcome.method] = outcome
                if isinstance(outcome, Skipped):
                    progress(f"{outcome.status.capitalize()}: {outcome.method}")
                else:
                    cache.save(outcome.method, outcome)
                    progress(f"Mitigated with {outcome.method}")
    return done["baseline"], [done[name] for name in methods]


@task(cache_policy=NO_CACHE, persist_result=False)
def train(development: Parcel[Development]) -> Parcel[Baseline]:
    _one_blas_thread()
    try:
        return Parcel(train_baseline(development.content))
    except (ValueError, TypeError) as error:
        cause = str(error).partition("\n")[0][:300]  # further lines of a library's message can quote the data
        raise InputError(f"The model cannot be trained: {cause} Check model.kind and model.params.") from None


@task(cache_policy=NO_CACHE, persist_result=False, task_run_name="mitigate-{method}")
def mitigate(method: str, development: Parcel[Development], baseline: Parcel[Baseline]) -> Parcel[Candidate | Skipped]:
    _one_blas_thread()
    return Parcel(run_method(method, development.content, baseline.content))


def _one_blas_thread() -> None:
    """For the whole process and for good, since tasks overlap: sums then add up alike on any machine."""
    threadpool_limits(1, user_api="blas")
