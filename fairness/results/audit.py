"""An audit's result: the candidates, the winner and its verdict. It is written as result.json."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import PrivateAttr, field_serializer

from fairness.constraints import SENSITIVE_USES, Against, Measure, Requirement, SensitiveUse, TaskName, one_or_many
from fairness.data.unstated import is_unstated
from fairness.errors import InputError
from fairness.results.assessment import Assessment, GapChange, Reason
from fairness.results.base import FORMAT, Record, ShowsItself, SparseRecord, Verdict
from fairness.results.data import DataSummary, FeatureProfile, GivenModel
from fairness.results.explanation import GapDrivers, Subgroup, Unexplained
from fairness.results.model_checks import ModelChecks
from fairness.results.movement import Movement
from fairness.results.rule import RuleDescription
from fairness.results.shipping import Shipping
from fairness.results.validation import Validation

if TYPE_CHECKING:
    from fairness.config.schema import Config
    from fairness.model.served import Model

Metric = Literal["accuracy", "balanced_accuracy", "cost", "loss"]
METRICS: tuple[Metric, ...] = ("accuracy", "balanced_accuracy", "cost", "loss")


class Scores(SparseRecord):
    """How well a model predicts: accuracies and perhaps a cost for a classifier, a cost for bands, or a loss."""

    accuracy: float | None = None
    balanced_accuracy: float | None = None
    cost: float | None = None
    loss: float | None = None

    @property
    def scores(self) -> dict[Metric, float]:
        """The scores that apply, by name."""
        return {name: value for name in METRICS if (value := getattr(self, name)) is not None}

    @classmethod
    def of(cls, scores: "Scores", **fields: object) -> Self:
        """Make a record of this class from `scores` and its other fields."""
        return cls.model_validate({**scores.scores, **fields})


class DevelopmentScores(Scores):
    """A candidate's out-of-sample scores on the development rows, and its forecast chance of passing the gate."""

    pass_chance: float


class ErrorCosts(Record):
    """What a classifier's two errors cost, and whether the config, a cut-off or class weights said so."""

    false_positive: float
    false_negative: float
    source: Literal["config", "cut_off", "class_weights"]


class GroupRowsNeeded(Record):
    """An estimate of the rows of one group that it would take to show a limit met."""

    by: list[str]
    group: list[str]
    group_rows: int
    group_rows_now: int


class ConfidenceCost(Scores):
    """The out-of-sample scores of the best rule that should hold at one level of `confidence`."""

    confidence: float
    drawn_share: float


class MethodDetails(SparseRecord):
    """What a method found out about the limits."""

    assured: bool | None = None  # whether they are expected to hold on new rows
    out_of_reach: list[Requirement] = []
    attainable: list[Requirement] = []  # looser limits that a useful model meets
    rows_needed: GroupRowsNeeded | None = None
    lottery_share: float | None = None  # where only a rule that draws this much meets the limits
    confidence_costs: list[ConfidenceCost] = []

    @field_serializer("out_of_reach", "attainable")
    def _as_in_a_config(self, requirements: list[Requirement]) -> list[Mapping[str, object]]:
        return [item.model_dump(mode="json", exclude_defaults=True) for item in requirements]


class GroupImpact(SparseRecord):
    """The rows of one group that gain and lose when a candidate replaces the baseline, and the mean changes."""

    by: list[str]
    group: list[str]
    n: int
    gained: int
    lost: int
    favourable_change: float | None = None
    accuracy_change: float | None = None
    loss_change: float | None = None


class LevellingDown(Record):
    """A gap that narrows by making `groups` worse off, with next to no gain for the worst-off group."""

    constraint: str
    by: list[str]
    groups: list[list[str]]
    note: str
    cause: Reason | None = None  # the note as a code


class Impact(Record):
    """Who gains and who loses when a candidate replaces the baseline."""

    groups: list[GroupImpact]
    levelling_down: list[LevellingDown]


class BrokenGuard(Record):
    """A guard that keeps a candidate from winning, named by its config key, and how the candidate breaks it."""

    guard: Literal["max_drawn_share", "max_drop", "max_volume_change", "levelling_down"]
    note: str
    cause: Reason | None = None  # the note as a code


class LinedUpRule(Record):
    """One rule in the order that was fixed for testing. Its `verdict` is None if the test stopped before it."""

    method: str
    sensitive_use: SensitiveUse
    development: DevelopmentScores
    verdict: Verdict | None
    shipped: bool


class Alternative(Scores):
    """One rule that an audit tried, with its out-of-sample figures on the development rows."""

    method: str
    without: list[str]  # the features that it does not read
    sensitive_use: SensitiveUse
    values: list[float | None]  # its gap, ratio or loss, for each required finding in turn
    drawn_share: float
    pass_chance: float
    turn: int | None  # its place in the line, from 1; None if it had none
    verdict: Verdict | None  # on the test rows, if the line got that far
    not_chosen: str | None  # None for the winner
    not_chosen_cause: Reason | None = None


class CandidateResult(Scores):
    """One model of an audit, measured on the test rows. `run_id` and `model_uri` are None until it is logged."""

    name: str
    run_id: str | None
    model_uri: str | None
    method: str
    sensitive_use: SensitiveUse
    beats_constant: bool
    drawn_share: float
    development: DevelopmentScores
    notes: list[str]
    reasons: list[Reason] = []  # the method's notes as codes
    details: MethodDetails
    assessment: Assessment
    impact: Impact
    pareto: bool
    broken_guards: list[BrokenGuard] = []
    not_chosen: str | None = None  # why it is not the winner
    not_chosen_cause: Reason | None = None  # the same as a code
    without: list[str] = []  # the features that it does not read
    drivers: list[GapDrivers] = []  # of the baseline and the winner


class Skipped(Record):
    """A method that gave no candidate, and why."""

    method: str
    status: Literal["skipped", "failed"]
    reason: str
    cause: Reason | None = None  # the reason as a code


class TradeOff(Scores):
    """A rule's scores beside its gap, or beside its worst group's loss."""

    value: float | None


class CurvePointResult(TradeOff):
    """One point of a curve on the test rows, with the `limit` that it aimed at."""

    limit: float | None
    development: TradeOff


class CurveResult(Record):
    """The trade-off between the objective and one constraint, from the baseline to the tightest limit."""

    constraint: str
    by: list[str]
    measure: Measure
    points: list[CurvePointResult]


class LimitChange(Record):
    """A requirement, and how its value differs from the champion's."""

    constraint: str
    by: list[str]
    within: list[str]
    reference: list[str]
    measure: Measure
    against: Against
    change: GapChange


class ChampionComparison(SparseRecord):
    """The champion beside an audit's winner on the same test rows, or the `problem` that kept them apart."""

    version: str
    model_uri: str | None
    problem: str | None
    rows: int = 0
    metric: Metric | None = None
    champion_score: float | None = None
    challenger_score: float | None = None
    champion_is_better: bool = False
    champion_verdict: Verdict | None = None
    champion_uses_too_much: bool = False
    champion_uses_dropped: list[str] = []
    champion_breaks: list[str] = []  # guards and other settings of this audit's config that it does not keep
    may_have_seen_rows: str | None = None
    new_columns: list[str] = []  # that the challenger needs, and the champion does not
    changes: list[LimitChange] = []  # none of a requirement whose figures are withheld
    # Of yes-or-no decisions, on the rows with a label or without.
    favourable_shares: list[float] = []  # the champion's, and the challenger's
    gained: int = 0
    lost: int = 0
    movement: Movement | None = None  # the same for classes, bands and amounts


class AuditResult(ShowsItself, Record):
    """An audit: every candidate's figures, the winner, and the verdict on it.

    `to_dict()` gives result.json, as docs/results.md describes it; `to_frame()`, `plot()` and `save_report(path)`
    show it; `model` is the winner. The fields that come from MLflow are None in an audit that was not recorded.
    """

    format: int = FORMAT
    name: str
    task: TaskName
    run_id: str | None = None
    model_uri: str | None = None
    created: str
    verdict: Verdict
    selected: str
    promotable: bool
    objective: Metric
    summary: list[str]
    advice: list[Reason] = []  # the last sentences of `summary`, as codes
    notes: list[str]
    warnings: list[str] | None = None  # the notes that call for action; None from before they were told apart
    shipping: Shipping | None = None  # of yes-or-no decisions; None in results of earlier releases
    movement: Movement | None = None  # the same for classes, bands, and amounts that are held to a parity
    rule: RuleDescription | None = None  # None in results of earlier releases
    costs: ErrorCosts | None = None  # where the objective is `cost`, or was read off a cut-off
    cut_off_chances: list[float] = []  # for bands: the chance of the label at each cut-off, which sets their costs
    candidates: list[CandidateResult]  # the baseline first
    skipped: list[Skipped]
    line: list[LinedUpRule] = []  # from the likeliest to pass to the most accurate
    alternatives: list[Alternative] = []
    subgroups: list[Subgroup] = []
    unexplained: Unexplained | None = None  # None in results that were stored before audits explained anything
    planned_audits: int = 1
    constant: Scores  # of the best single answer for everyone
    curves: list[CurveResult]
    data: DataSummary
    given_model: GivenModel | None = None
    model_checks: ModelChecks | None = None
    audits_of_test_rows: int | None = None
    validation: Validation | None = None
    champion: ChampionComparison | None = None
    training_key: str | None = None
    feature_profile: list[FeatureProfile] = []
    config: dict[str, Any]  # as it was recorded, with the keys of that release
    versions: dict[str, str]

    _models: Mapping[str, "Model"] = PrivateAttr(default_factory=dict)

    @property
    def winner(self) -> CandidateResult:
        """The selected candidate's figures."""
        return self.candidate(self.selected)

    @property
    def baseline(self) -> CandidateResult:
        """The figures of the model with no mitigation."""
        return self.candidates[0]

    def candidate(self, name: str) -> CandidateResult:
        """Return the figures of the candidate with this name."""
        return {each.name: each for each in self.candidates}[name]

    @property
    def settings(self) -> "Config":
        """The recorded config, checked and typed."""
        from fairness.config.schema import Config

        # Not today's default, where the recorded config has no such key.
        mitigation = {"max_volume_change": 1} | self.config.get("mitigation", {})
        words = (each.group[0] for each in self.data.groups if len(each.by) == 1 and is_unstated(*each.group, *each.by))
        data = {"keep_groups": list(dict.fromkeys(words))} | self.config["data"]
        recorded = {"planned_audits": self.planned_audits} | self.config | {"mitigation": mitigation, "data": data}
        return Config.model_validate(recorded, context="recorded")

    @property
    def cut_offs(self) -> list[float]:
        """The recorded `model.threshold`, as a list."""
        return list(one_or_many(self.config.get("model", {}).get("threshold")) or ())

    @property
    def is_ordered(self) -> bool:
        """Whether `data.classes` run from the most favourable to the least."""
        return bool(self.config["data"].get("order"))

    @property
    def is_yes_or_no(self) -> bool:
        """Whether its models answer yes or no, and not with a class, a band or an amount."""
        return self.task == "classification" and not self.cut_off_chances

    @property
    def exceeds_sensitive_use(self) -> bool:
        """Whether the winner uses the sensitive columns more than the audit's own config allows."""
        level = SENSITIVE_USES.index
        return level(self.winner.sensitive_use) > level(self.settings.mitigation.sensitive_use)

    @property
    def models(self) -> Mapping[str, "Model"]:
        """Each candidate's fitted model, by name. Empty in a result that was read from JSON."""
        return self._models

    @property
    def model(self) -> "Model":
        """The winner, whatever its verdict. Its `predict(frame)` takes raw columns and answers in your labels."""
        if not self._models:
            raise InputError("This result was read from JSON, which holds no model. Load it from its model_uri.")
        return self._models[self.selected]

    def with_models(self, models: Mapping[str, "Model"]) -> Self:
        """Return a copy that holds the fitted models."""
        copy = self.model_copy()
        copy._models = models
        return copy

    def __repr__(self) -> str:
        score = f"{self.objective.replace('_', ' ')} {self.winner.scores[self.objective]:.4g}"
        return f"<Audit of {self.name}: {self.verdict}, winner {self.selected}, {score}>"

    __str__ = __repr__
