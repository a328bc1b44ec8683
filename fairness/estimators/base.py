"""What the two estimators share: turning the arguments of `fit` into development rows, and serving the rule."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, _safe_indexing, check_random_state, get_tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from fairness.assessment.criteria import Criteria, is_adverse, parse_requirements
from fairness.assessment.judge import judge
from fairness.assessment.task import REGRESSION, Task
from fairness.config.schema import LevellingDownSetting
from fairness.constraints import PRECISION, Blanks, Repeats, SensitiveUse
from fairness.data.arrays import Array, Floats, Hashes, Ints
from fairness.data.cohort import Cohort, build_cohort
from fairness.data.columns import aligned, as_column, as_frame, as_pandas
from fairness.data.duplicates import Cells
from fairness.data.groups import Grouping, group_frame, kept_groups, known_group_codes, unstated_repairs
from fairness.data.hashing import hash_numbers, hash_rows, uniform, with_occurrence
from fairness.data.labels import read_weights
from fairness.data.probabilities import probability_frames, with_given_probabilities
from fairness.data.values import find_column, match_column
from fairness.errors import InputError, LimitWarning, listing
from fairness.mitigation.methods import best_for_new_rows
from fairness.model.inputs import Inputs, draw_steps, draws
from fairness.results.assessment import Reason
from fairness.results.audit import MethodDetails
from fairness.results.reasons import MethodNotApplicableError, describe_note, obstacle_of, reason
from fairness.training.corrected import drawn_by
from fairness.training.development import FOLDS, Baseline, Candidate, Development, Proposal, train_baseline
from fairness.training.guards import Guards, levelling_down
from fairness.training.leakage import has_seen_rows
from fairness.training.learners import LEARNERS, Learner, group_learner_for, seeded
from fairness.training.memberships import with_memberships
from fairness.training.objectives import Objective
from fairness.training.proxy_inputs import proxy_inputs

Require = Sequence[Mapping[str, object]] | Mapping[str, object] | None
# A sparse matrix is compared cell by cell up to this size, which tells look-alikes from copies far better.
MOST_SPARSE_CELLS = 20_000_000
# The rule is the best of about this many, so its test against a constant is corrected for them.
RULES_COMPARED = 15
_TOO_MANY_GROUPS = ("too_many_to_price", "too_many_pairs", "unseen_groups")  # they name their own remedy


class FitArguments(NamedTuple):
    """The arguments of `fit`, with their rows lined up."""

    X: Any
    y: Any
    sensitive_features: Any
    ids: Any
    sample_weight: Any
    strata: Any
    group_probabilities: Any


class Target(NamedTuple):
    """What is to be learned, with the labels as numbers."""

    task: Task
    labels: Array
    objective: Objective
    classes: tuple[str, ...] = ()
    ordered: bool = False
    cut_offs: tuple[float, ...] = ()


class FairEstimator(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """The base of `FairClassifier` and `FairRegressor`."""

    estimator: Any
    require: Require
    confidence: float
    random_state: Any
    n_jobs: int | None
    _default: ClassVar[Any]
    sensitive_use: SensitiveUse
    # Defaults for earlier pickles, which lack these.
    positive_is: str = "favourable"
    max_drawn_share: float = 0.05
    max_volume_change: float = 0.05
    levelling_down: LevellingDownSetting = "auto"
    repeats: Repeats = "auto"
    blanks: Blanks = "worst_case"
    keep_groups: str | Sequence[str] | None = None
    _draw_steps: tuple[float, ...] = ()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self._inner()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    def _inner(self) -> Any:
        return self._default() if self.estimator is None else self.estimator

    def _matrix(self, X: Any, reset: bool) -> Any:
        """Frames and texts go to the estimator as they are, since it may be a pipeline that selects columns."""
        X = as_pandas(X)
        if isinstance(X, pd.DataFrame | pd.Series) or (isinstance(X, list) and X and isinstance(X[0], str)):
            return validate_data(self, X, reset=reset, skip_check_array=True, ensure_2d=isinstance(X, pd.DataFrame))
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False)

    def _target(self, y: Any) -> Array:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        target: Array = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        return target

    def _guards(self) -> Guards:
        for name in ("max_drawn_share", "max_volume_change"):
            if not isinstance(share := getattr(self, name), Real) or not 0 <= float(share) <= 1:
                raise InputError(f"{name} is {share!r}; give a share from 0 to 1, such as 0.05.")
        if self.levelling_down not in get_args(LevellingDownSetting):
            raise InputError(f"levelling_down is {self.levelling_down!r}; give 'auto', 'allow' or 'refuse'.")
        return Guards(self.max_drawn_share, None, self.max_volume_change, self.levelling_down)

    def _fit(self, given: FitArguments, target: Target) -> None:
        if (use := self.sensitive_use) not in ("training", "inferred", "prediction"):
            raise InputError(f"sensitive_use is {use!r}; give 'training', 'inferred' or 'prediction'.")
        if use == "prediction" and given.group_probabilities is not None:
            raise InputError(
                "sensitive_use='prediction' does not go with group_probabilities, since predict may read neither the "
                "answers nor the probabilities. Set it to 'inferred'."
            )
        development, copies = self._development(given, target)
        named = {name for by in development.groupings for name in by} & set(getattr(self, "feature_names_in_", ()))
        if named and use != "prediction":
            warnings.warn(
                f"X holds the sensitive column {listing(named)}, so the model uses it to predict.", stacklevel=3
            )
        baseline, cohort = train_baseline(development), development.cohort
        if development.learner.fixed and self.blanks == "sampled":
            cohort = drawn_by(cohort, baseline.outputs, development.criteria)
        development = with_memberships(replace(development, cohort=cohort))
        proposal, obstacles = Proposal([baseline.candidate], details=MethodDetails(assured=True)), []
        if development.criteria.requirements:
            try:
                proposal = best_for_new_rows(development, baseline)
            except MethodNotApplicableError as error:
                remedy = "" if error.cause.code in _TOO_MANY_GROUPS else " Choose another estimator."
                raise InputError(f"The limits cannot be met: {error}.{remedy}") from None
            obstacles = _obstacles(development, cohort, proposal.candidates[0], baseline)
        [candidate] = proposal.candidates
        flags = levelling_down(development.cohort, baseline.outputs, candidate.out_of_sample, development.criteria)
        reasons = [*proposal.reasons, *obstacles, *(flag.cause for flag in flags if flag.cause)]
        notes = list(map(describe_note, reasons))
        self._rule = candidate.fitted(development)
        self._groups = {
            g.by: g.groups for g in development.required_groupings if candidate.sensitive_use == "prediction"
        }
        self.estimator_ = baseline.estimator
        self.report_ = {
            **proposal.details.to_dict(),
            "assured": bool(proposal.details.assured) and not obstacles,
            "notes": notes,
            "reasons": [each.to_dict() for each in reasons],
            "copies": copies,
            "repairs": unstated_repairs(development.groupings),
            "drawn_share": candidate.drawn_share(development),
            "baseline": development.objective.scores(development.labels, baseline.outputs).to_dict(),
            **development.objective.scores(development.labels, candidate.out_of_sample).to_dict(),
        }
        if notes:
            warnings.warn(" ".join(notes), LimitWarning, stacklevel=3)

    def _development(self, given: FitArguments, target: Target) -> tuple[Development, int]:
        """The rows to fit on, and how many were set aside as copies."""
        matrix, labels, guards = self._matrix(given.X, reset=True), target.labels, self._guards()
        criteria, sensitive = self._criteria(given, target.task)
        if criteria.needs_scores:
            raise InputError("calibration is about a score, and FairClassifier gives none. Judge it with assess.")
        seed = self.random_state
        self._draw_key = int(seed if isinstance(seed, int) else check_random_state(seed).randint(2**31))
        weights = None
        if given.sample_weight is not None:
            weights = read_weights(as_column(given.sample_weight, "sample_weight"), "sample_weight")
        cohort = build_cohort(
            labels, sensitive, criteria.requirements, strata=self._strata(given, criteria), weights=weights,
            ids=None if given.ids is None else as_column(given.ids, "ids"), repeats=self.repeats, blanks=self.blanks,
            cells=_cells(matrix, labels, weights, sensitive) if sensitive else None, report_intersection=False,
            classes=target.classes, ordered=target.ordered, cut_offs=target.cut_offs, amounts=target.task is REGRESSION,
        )  # fmt: skip
        criteria.check_references(cohort)
        if copies := int((~cohort.kept).sum()):
            matrix, cohort = _safe_indexing(matrix, cohort.kept), cohort.take(cohort.kept)
        labels = cohort.labels
        if len(labels) < FOLDS:
            raise InputError(f"Cross-fitting needs {FOLDS} rows or more; got n_samples={len(labels)}.")
        self._draw_steps = draw_steps(matrix)
        codes = {by: grouping.codes for by, grouping in cohort.groupings.items()}
        inputs = Inputs(matrix, draws(matrix, self._draw_steps, self._draw_key), codes)
        learner, objective = self._learner(matrix, target._replace(labels=labels))
        if criteria.requirements:
            learner = replace(learner, group_estimator=group_learner_for(matrix, self.estimator, self._draw_key))
        folds = _folds(hash_rows(matrix), cohort, is_classifier(self), self._draw_key)
        objective, use = objective.on(cohort.weights), self.sensitive_use
        return Development(inputs, cohort, folds, criteria, learner, objective, use, guards, n_jobs=self.n_jobs), copies

    def _learner(self, matrix: Any, target: Target) -> tuple[Learner, Objective]:
        fixed = reason("frozen") if isinstance(self.estimator, FrozenEstimator) else None
        estimator = self.estimator if fixed else seeded(self._inner(), self._draw_key)
        return LEARNERS[target.task.name](estimator, fixed=fixed), target.objective

    def _criteria(self, given: FitArguments, task: Task) -> tuple[Criteria, list[Grouping]]:
        items, adverse = self._requirements(), is_adverse(self.positive_is)
        if not items:
            for name in ("sensitive_features", "group_probabilities"):
                if getattr(given, name) is not None:
                    raise InputError(f"{name} were given but `require` is empty. Say which limits to meet.")
            return Criteria(task, (), self.confidence), []
        if given.sensitive_features is None and given.group_probabilities is None:
            raise InputError(
                "fit needs sensitive_features= to meet `require`. In a Pipeline or a search, turn on "
                "sklearn.set_config(enable_metadata_routing=True) and pass it to the outer fit."
            )
        named = list(dict.fromkeys(name for item in parse_requirements(items, None) for name in item.by))
        frame = pd.DataFrame() if given.sensitive_features is None else as_frame(given.sensitive_features, named[0])
        tables = _probability_frames(given.group_probabilities, named)
        columns = [*frame.columns, *(name for name in tables if match_column(name, frame.columns) is None)]
        criteria = Criteria(task, parse_requirements(items, columns), self.confidence, adverse)
        names = dict.fromkeys(name for by in criteria.required_by for name in by)
        answers = group_frame(frame[[name for name in names if name in frame]], {}, kept_groups(self.keep_groups))
        for name in tables:
            find_column(name, names, "group_probabilities must name a column that `require` does")
        return criteria, with_given_probabilities(answers, tables)

    def _strata(self, given: FitArguments, criteria: Criteria) -> list[Grouping]:
        wanted = criteria.required_within
        if bool(wanted) != (given.strata is not None):
            raise InputError(
                "`within` in a requirement and strata= go together: a frame with the columns that it names."
            )
        if not wanted:
            return []
        frame = as_frame(given.strata, wanted[0][0], "strata")
        names = dict.fromkeys(name for within in wanted for name in within)
        columns = {
            name: frame[find_column(name, frame.columns, "named in within, so it must be in strata")] for name in names
        }
        return group_frame(pd.DataFrame(columns), {}, keep_groups=None)

    def _requirements(self) -> list[Mapping[str, object]]:
        return [self.require] if isinstance(self.require, Mapping) else list(self.require or ())

    def _predict(self, X: Any, sensitive_features: Any = None) -> Array:
        check_is_fitted(self)
        groups = {}
        if self._groups:
            if sensitive_features is None:
                raise InputError('At sensitive_use="prediction", predict needs sensitive_features=.')
            lined_up = aligned({"X": X, "sensitive_features": sensitive_features})["sensitive_features"]
            frame = as_frame(lined_up, next(iter(self._groups))[0])
            for by, known in self._groups.items():
                values = {name: frame[find_column(name, frame.columns, "in sensitive_features")] for name in by}
                groups[by] = known_group_codes(by, known, values, {})
        matrix = self._matrix(X, reset=False)
        return self._rule.predict(Inputs(matrix, draws(matrix, self._draw_steps, self._draw_key), groups))


def lined_up_arguments(*arguments: Any) -> FitArguments:
    """Return the arguments of `fit`, in the order of `FitArguments`, with their rows in one order."""

    def sized(value: Any) -> Any:
        return value if value is None or sparse.issparse(value) or hasattr(value, "__len__") else np.asarray(value)

    given = dict(zip(FitArguments._fields, map(sized, arguments), strict=True))
    if isinstance(mapping := given["group_probabilities"], Mapping):
        frames = probability_frames(mapping)
        rows = given["X"].shape[0] if hasattr(given["X"], "shape") else len(given["X"])
        if any(len(frame) > rows for frame in frames.values()):
            raise InputError(
                "group_probabilities has more rows than X. Cross-validation cuts no mapping into folds, so give it as "
                "one frame: pd.concat(group_probabilities, axis=1)."
            )
    return FitArguments(**aligned(given))


def _probability_frames(given: Any, named: Sequence[str]) -> dict[str, pd.DataFrame]:
    """One frame has the sensitive columns as its outer column level, unless the requirements have `named` only one."""
    if isinstance(frame := as_pandas(given), pd.DataFrame):
        if frame.columns.nlevels == 2:
            given = {name: frame[name] for name in frame.columns.unique(0)}
        elif len(named) == 1:
            given = {named[0]: frame}
    return probability_frames(given)


def _obstacles(development: Development, cohort: Cohort, candidate: Candidate, baseline: Baseline) -> list[Reason]:
    """What bars an assurance whatever the margin: all that would bar a pass or a promotion, and limits on precision.

    `cohort` has the rows as they were given, with no group imputed.
    """
    assessment = judge(cohort, candidate.out_of_sample, baseline.criteria)
    obstacles = [obstacle_of(finding) for finding in assessment.required if finding.cause]
    costs = development.costs(candidate.out_of_sample)
    skill = development.skill_score(baseline.outputs)
    skill = replace(skill, confidence=1 - (1 - skill.confidence) / RULES_COMPARED)
    if not skill.is_useful(costs) and all(each.code != "constant" for each in obstacles):
        obstacles.append(reason("near_constant"))
    if has_seen_rows(development.learner, development.inputs, development.labels):
        obstacles.append(reason("seen_rows"))
    if isinstance(matrix := development.inputs.matrix, pd.DataFrame | np.ndarray):
        features = {str(name): column for name, column in pd.DataFrame(matrix).items()}
        for grouping in (each for by, each in cohort.groupings.items() if len(by) == 1):
            if read := [
                each.feature for each in proxy_inputs(features, grouping, cohort.clusters) if each.use == "prediction"
            ]:
                obstacles.append(reason("reads_probabilities", columns=read, by=grouping.by))
    on_precision = [item for item in development.criteria.requirements if PRECISION in item.definition.rates]
    return obstacles + [reason("precision_unassured", requirement=item) for item in on_precision]


def _cells(matrix: Any, labels: Array, weights: Floats | None, sensitive: Sequence[Grouping]) -> Cells:
    if sparse.issparse(matrix) and np.prod(matrix.shape) <= MOST_SPARSE_CELLS:
        matrix = matrix.toarray()
    is_table = isinstance(matrix, pd.DataFrame | np.ndarray)
    features = Cells.of(pd.DataFrame(matrix)).used if is_table else [hash_rows(matrix)]
    chances = (column for each in sensitive if each.probabilities is not None for column in each.probabilities.T)
    others = (weights, labels, *(grouping.codes for grouping in sensitive), *chances)
    return Cells([*features, *(hash_numbers(column) for column in others if column is not None)])


def _folds(hashes: Hashes, cohort: Cohort, by_class: bool, seed: int) -> Ints:
    """A cluster's rows stay together. Other rows are dealt in turn within each class, which tiny samples need."""
    if (clusters := cohort.clusters) is not None:
        return np.take(np.random.default_rng(seed).permutation(int(clusters.max()) + 1) % FOLDS, clusters)
    order = uniform(with_occurrence(hashes), "fold", seed)
    folds = np.empty(len(hashes), dtype=int)
    folds[np.argsort(order + cohort.labels if by_class else order, kind="stable")] = np.arange(len(hashes)) % FOLDS
    return folds
