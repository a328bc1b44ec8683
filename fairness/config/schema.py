"""What a config may hold. Attribute docstrings become the JSON Schema's descriptions."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from fairness.assessment.amounts import RATIO_AT_EVERY_CUT_OFF
from fairness.assessment.cut_offs import MOST_CUT_OFFS
from fairness.assessment.task import TASKS, Task
from fairness.config.cron import is_cron
from fairness.constraints import (
    MIN_CELL,
    Blanks,
    Names,
    PositiveIs,
    Repeats,
    Requirement,
    Section,
    SensitiveUse,
    TaskName,
    Values,
)
from fairness.data.counts import WITH_COPIES, WITH_IDS
from fairness.data.reading.options import ReadOptions
from fairness.data.values import are_edges, match_column, value_key
from fairness.errors import did_you_mean

WebhookExtra = Literal["audit.failed", "audit.inconclusive", "audit.broke", "monitor.accuracy-dropped"]
LevellingDownSetting = Literal["auto", "allow", "refuse"]
MethodName = Literal[
    "frontier",
    "reweighing",
    "exponentiated_gradient",
    "grid_search",
    "threshold_optimizer",
    "correlation_remover",
    "feature_search",
]
AnswerKind = Literal["decisions", "bands", "classes", "amounts"]
_ANSWERS: dict[TaskName, AnswerKind] = {"classification": "decisions", "multiclass": "classes", "regression": "amounts"}
_CHOSEN_BY: dict[AnswerKind, str] = {
    "decisions": "task: classification",
    "bands": "several values of model.threshold",
    "classes": "task: multiclass",
    "amounts": "task: regression",
}
NAME_PATTERN = r"^\w[\w .-]{0,99}$"
BUILT_IN_KINDS = ("gradient_boosting", "linear", "random_forest")
SCHEDULED_AUDITS = 12


class OperationsConfig(Section):
    """Schedules, the monitor's batch, the webhook and Dask."""

    audit_schedule: str | None = None
    """When to audit, as five cron fields in UTC, such as "0 3 * * 1"."""
    monitor_schedule: str | None = None
    """When to monitor the champion, as five cron fields in UTC. Needs monitor_data or monitor_query."""
    monitor_data: str | None = None
    """Where the scheduled monitor finds the latest batch: a file, folder, glob or URL."""
    monitor_query: str | None = None
    """A SQL query for the latest batch, on the database of data.url_env."""
    monitor_labels: str | None = None
    """Outcomes that arrive later, joined to the batch by data.id: a file, folder, glob or URL."""
    monitor_join: str | None = None
    """The sensitive columns, joined to the batch by data.id: a file, folder, glob or URL."""
    monitor_decision: str | None = None
    """The batch's column with the decisions that were really made, to judge in place of the champion's."""
    alarm_horizon: int = Field(default=365, ge=1, le=1_000_000)
    """False alarms are bounded over this many batches, whose evidence adds up. 1 judges each batch alone."""
    cooldown_hours: float = Field(default=24, gt=0)
    """The least time between two audits that breaches ask for."""
    webhook_env: str | None = None
    """The environment variable with a URL to call on promotion, refusal, rollback and breach."""
    webhook_also: tuple[WebhookExtra, ...] = ()
    """Further events to call the webhook on."""
    dask: str | None = None
    """Train and mitigate on Dask: local, or a scheduler's address such as tcp://HOST:8786."""

    @field_validator("audit_schedule", "monitor_schedule")
    @classmethod
    def _cron(cls, schedule: str | None, info: ValidationInfo) -> str | None:
        # A recorded config stays readable, whichever schedules Prefect takes today.
        if schedule is not None and info.context != "recorded" and not is_cron(schedule):
            raise ValueError('give five cron fields (minute hour day month weekday) in quotes, such as "0 3 * * 1".')
        return schedule

    @field_validator("webhook_env")
    @classmethod
    def _variable_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError("give the name of an environment variable, such as ROLLOUT_WEBHOOK, not the URL.")
        return name

    @field_validator("dask")
    @classmethod
    def _local_or_address(cls, where: str | None) -> str | None:
        if where not in (None, "local") and not re.fullmatch(r"(\w+://)?[\w.:\[\]-]+:\d{1,5}", where or ""):
            raise ValueError("give local, or a scheduler's address such as tcp://HOST:8786.")
        return where

    @model_validator(mode="after")
    def _monitor_has_one_source(self) -> Self:
        if self.monitor_data and self.monitor_query:
            raise ValueError("give monitor_data or monitor_query, not both.")
        if self.monitor_schedule and not (self.monitor_data or self.monitor_query):
            raise ValueError("monitor_schedule needs monitor_data or monitor_query, which says where the batch is.")
        if self.webhook_also and not self.webhook_env:
            raise ValueError("webhook_also needs webhook_env, which names the webhook.")
        return self

    def webhook_for(self, event: str) -> str | None:
        """Return the webhook's variable, if `webhook_also` asks for this event."""
        return self.webhook_env if event.removeprefix("evenhand.") in self.webhook_also else None


class Outcomes(Section):
    """The two decisions in your own words, as in "20% are declined"."""

    favourable: str = Field(min_length=1, max_length=40)
    """The decision that is good for the person, such as approved."""
    unfavourable: str = Field(min_length=1, max_length=40)
    """The other one, such as declined."""

    @model_validator(mode="after")
    def _words_differ(self) -> Self:
        if self.favourable.strip().casefold() == self.unfavourable.strip().casefold():
            raise ValueError("give two different words, such as approved and declined.")
        return self


class DataConfig(ReadOptions):
    """Where the rows are, what each column is for, and how they are split."""

    path: str = ""
    """A file, folder, glob or URL, unless there is a query. A relative path starts at the config's folder."""
    label: str
    positive: Values | None = Field(default=None, min_length=1)
    """The label value, or values, that count as positive. Optional for 0/1, true/false and yes/no."""
    positive_is: PositiveIs = "favourable"
    """Whether a positive decision, or a higher amount, is good or bad for the person."""
    order: Values | None = None
    """For task: multiclass, all the classes from the most favourable to the least, if they have an order."""
    outcomes: Outcomes | None = None
    """The words for the two decisions in every sentence and table."""
    sensitive: Names = Field(min_length=1)
    group_probabilities: dict[str, dict[str, str]] = {}
    """Per sensitive column, which may then be blank or absent: each group, and the column of its probability."""
    id: str | None = None
    """The column that identifies a person. Rows with one id stay on one side of every split."""
    weight: str | None = None
    """The column of sampling weights: how much each person stands for, on any scale. It is not a feature."""
    count: str | None = None
    """For a table of counts, the column that says how many people each row is. It is not a feature."""
    drop: Names = ()
    """Columns that are not features."""
    categorical: Names = ()
    """Columns of numbers that are codes, not quantities."""
    bins: dict[str, tuple[float, ...]] = {}
    """Edges for a numeric sensitive column or stratum. A bin includes its lower edge."""
    merge: dict[str, dict[str, Values]] = {}
    """Per sensitive column, new groups and the values that each one joins."""
    keep_groups: Names = ()
    """Words for "not stated", such as Unknown, to judge as a group. By default their rows have no group."""
    min_group_size: int = Field(default=0, ge=0)
    """Groups with fewer rows in the whole data are listed but left out of the verdicts."""
    min_cell: int = Field(default=MIN_CELL, ge=0)
    """A group or batch of fewer people has no figures in any file or store. 0 writes all."""
    max_unknown: float = Field(default=0.2, ge=0, lt=1)
    """A larger share of blanks bars a pass, unless they are sampled."""
    repeats: Repeats = "auto"
    """Identical rows are copies, which count once, or different people. auto counts all, but doubt can bar a pass."""
    blanks: Blanks = "worst_case"
    """Blanks count the worst way, unless you declare them at_random, or that you sampled the known rows at random."""
    time: str | None = None
    """The column of dates or numbers that orders the rows. The latest are then the test rows. It is not a feature."""
    test_from: str | None = None
    """With `time`: the rows from this date or number on are the test rows. By default the latest test_share."""
    test_path: str | None = None
    """A test set of your own, with the same columns. All rows of `path` are then development rows."""
    test_share: Annotated[float, Field(gt=0, lt=1)] | Literal["auto"] = "auto"
    """The share of rows that are held out to test. auto chooses it from the sizes of the groups and the limits."""
    split_seed: int = Field(default=0, ge=0)
    """Salt of the split. Changing it moves rows between development and test."""

    @field_validator("test_from", mode="before")
    @classmethod
    def _date_as_text(cls, given: object) -> object:
        return given.isoformat() if isinstance(given, date) else given

    @property
    def skips_copied_files(self) -> bool:
        """Whether files with identical bytes are read once."""
        return self.repeats != "people"

    @property
    def declared_repeats(self) -> Repeats:
        """What identical rows are. Those of a table of counts are people, who are alike by design."""
        return "people" if self.count else self.repeats

    def probabilities_of(self, name: str) -> dict[str, str]:
        """Return each group of a sensitive column with the column of its probability; nothing if it has none."""
        return self.group_probabilities.get(match_column(name, self.group_probabilities) or "", {})

    @property
    def answer_columns(self) -> list[str]:
        """The sensitive columns that have probabilities. They hold any true answers, and the data may lack them."""
        return [name for name in self.sensitive if self.probabilities_of(name)]

    @property
    def stated_columns(self) -> list[str]:
        """The other sensitive columns."""
        return [name for name in self.sensitive if not self.probabilities_of(name)]

    @property
    def probability_columns(self) -> list[str]:
        """The columns that hold the probabilities of groups."""
        return [name for columns in self.group_probabilities.values() for name in columns.values()]

    @property
    def role_columns(self) -> list[str]:
        """The columns about a person that have a role other than feature."""
        others = filter(None, (self.id, self.time, self.weight))
        return [self.label, *self.sensitive, *self.probability_columns, *others]

    @property
    def named_columns(self) -> list[str]:
        """Those, and the count, which leaves the table when it is read."""
        return [*self.role_columns, *filter(None, [self.count])]

    @model_validator(mode="after")
    def _roles_are_distinct(self) -> Self:
        if bool(self.path) == bool(self.query):
            raise ValueError("give either path, or query with url_env.")
        if self.test_from and not self.time:
            raise ValueError("test_from needs time, which names the column of dates. Add it.")
        if self.test_from and self.test_path:
            raise ValueError("give test_from or test_path, not both.")
        if self.count and self.id:
            raise ValueError(WITH_IDS.format(count="count", ids="id"))
        if self.count and self.repeats == "copies":
            raise ValueError(WITH_COPIES.format(count="count", copies="repeats: copies"))
        self._check_probabilities()
        roles = self.named_columns
        for position, name in enumerate(roles):
            if match_column(name, roles[:position]):
                raise ValueError(
                    f"{name!r} is named twice among label, sensitive, group_probabilities, id, time, weight and "
                    "count; give it one role."
                )
        if self.order is not None and len(set(map(value_key, self.order))) < max(len(self.order), 2):
            raise ValueError("order takes all the classes in brackets, none of them twice, as in [A, B, C].")
        for name, edges in self.bins.items():
            if not are_edges(edges):
                raise ValueError(f"bins of {name!r} must be rising edges, such as [25, 45, 65].")
        return self

    def _check_probabilities(self) -> None:
        for name, columns in self.group_probabilities.items():
            if not match_column(name, self.sensitive):
                hint = did_you_mean(name, self.sensitive) or " Add it there, even if the data has no such column."
                raise ValueError(f"group_probabilities names {name!r}, which is not under sensitive.{hint}")
            if not columns:
                raise ValueError(
                    f"group_probabilities of {name!r} needs each group with its column, as in "
                    "{White: p_white, Black: p_black, Other: p_other}."
                )
        if len(self.answer_columns) < len(self.group_probabilities):
            raise ValueError("group_probabilities names one sensitive column twice; give it once.")


class ModelConfig(Section):
    """The model: one to train (`kind`), a fitted one (`uri`), or a column of scores (`score`)."""

    kind: str = "gradient_boosting"
    """gradient_boosting, linear, random_forest, or the import path of an estimator or of a function making one."""
    params: dict[str, Any] = {}
    inputs: Literal["encoded", "raw"] = "encoded"
    """raw gives your estimator or pipeline the named columns as a DataFrame, with their types."""
    uri: str | None = None
    """A fitted model in MLflow, such as models:/credit/3. It is never refitted. Loading it runs its code."""
    environment: Literal["shared", "own"] = "shared"
    """own runs the model of uri with the packages that it was logged with, which it installs once."""
    expect: str | None = None
    """A column with the scores that the model of uri gave in production. The audit stops if it now gives others."""
    output: str | None = None
    """Which column of the model's answer is its score, by name or by position from 0, if it gives several."""
    missing: Names = ()
    """Cells of a file that your own code reads as blank, beyond those that pandas does. data.missing is not applied."""
    new_values: Names = ()
    """Columns in which the model of uri really gets many values that it was not fitted on."""
    score: str | None = None
    """A column that any system scored, on any scale. Higher means more positive. For classes, its predicted class."""
    threshold: float | tuple[float, ...] | None = None
    """The model's cut-off on its own scale, by default 0.5; a score at or above it is positive. Several make bands.

    In a regression, the amounts at which demographic parity is judged.
    """
    unseen_rows: bool = False
    """Says that the fitted model was not trained on these rows, where it does so well on them that it seems to be."""
    trusted_types: Names = ()
    """Types beyond Evenhand's own list that a stored model may hold."""
    allow_stored_rows: bool = False
    """Log the model even if its estimator keeps training rows."""

    @field_validator("kind")
    @classmethod
    def _built_in_or_path(cls, kind: str) -> str:
        if kind not in BUILT_IN_KINDS and "." not in kind and ":" not in kind:
            raise ValueError(
                f"{kind!r} is neither one of {', '.join(BUILT_IN_KINDS)} nor an import path such as "
                f"sklearn.tree.DecisionTreeClassifier.{did_you_mean(kind, BUILT_IN_KINDS)}"
            )
        return kind

    @field_validator("threshold", mode="before")
    @classmethod
    def _in_brackets(cls, given: object) -> object:
        if isinstance(given, str) and ", " in given:
            raise ValueError("write several in brackets, as in [580, 660, 740].")
        return given

    @field_validator("threshold")
    @classmethod
    def _rising(cls, given: float | tuple[float, ...] | None) -> float | tuple[float, ...] | None:
        if not isinstance(given, tuple):
            return given
        if not 0 < len(set(given)) <= MOST_CUT_OFFS:
            raise ValueError(f"give a number, or a list of 1 to {MOST_CUT_OFFS} such as [580, 660, 740].")
        return tuple(sorted(set(given))) if len(set(given)) > 1 else given[0]

    @property
    def cut_offs(self) -> tuple[float, ...]:
        """The thresholds that are named, rising."""
        if self.threshold is None:
            return ()
        return self.threshold if isinstance(self.threshold, tuple) else (self.threshold,)

    @property
    def is_given(self) -> bool:
        """Whether the model is fitted already."""
        return bool(self.uri or self.score)

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        trained = self.kind != BUILT_IN_KINDS[0] or self.params or self.inputs == "raw"
        if sum(map(bool, (self.uri, self.score, trained))) > 1:
            raise ValueError("give one of uri, score, and kind with its params and inputs.")
        if self.inputs == "raw" and self.kind in BUILT_IN_KINDS:
            raise ValueError("inputs: raw is for your own estimator or pipeline. Give its import path as kind.")
        for key in ("environment", "expect", "output", "new_values"):
            if not self.uri and getattr(self, key) != ModelConfig.model_fields[key].default:
                raise ValueError(f"{key} is for a fitted model. Give uri, or leave {key} out.")
        if self.missing and not self.uri and self.inputs != "raw":
            raise ValueError("missing is for a model that takes raw columns. For the others, use data.missing.")
        return self


class Costs(Section):
    """What each of a classifier's two errors costs."""

    false_positive: float = Field(gt=0)
    false_negative: float = Field(gt=0)


ObjectiveSetting = Literal["accuracy", "balanced_accuracy"] | Costs


class MitigationConfig(Section):
    """How to search for a model that meets the limits."""

    methods: tuple[MethodName, ...] = ("frontier", "reweighing", "exponentiated_gradient")
    """An empty list audits the plain model alone."""
    sensitive_use: SensitiveUse = "inferred"
    """The most that a model may do with the sensitive columns."""
    objective: ObjectiveSetting | Literal["auto"] = "auto"
    """accuracy, balanced_accuracy, or the costs of the two errors. auto takes those that the cut-off implies."""
    max_drawn_share: float = Field(default=0.05, ge=0, le=1)
    """The largest share of rows that a model may decide by a draw. 0 means never, and 1 any share."""
    max_drop: float | None = Field(default=None, ge=0)
    """The most that a model may give up of the objective, against the baseline."""
    max_volume_change: float = Field(default=0.05, ge=0, le=1)
    """The favourable share stays this near the baseline's; nearer if either decision is rare. 1 means any share."""
    levelling_down: LevellingDownSetting = "auto"
    """refuse bars narrowing a gap without helping the worst-off group; auto does so for the parities of selection."""
    select_share: float | None = Field(default=None, gt=0, lt=1)
    """A fixed capacity: this share gets the positive decision, in the baseline and every candidate."""
    feature_search_fits: int = Field(default=32, ge=4, le=4000)
    """The most fits that feature_search may make. Each set of features that it tries takes four."""


class ExplainConfig(Section):
    """What an audit explains beyond its verdict. Neither changes the verdict."""

    drivers: bool = True
    """Split each required gap among the features, for the baseline and the winner."""
    subgroups: bool = True
    """Search for subgroups that the winner serves much worse than the rest."""


class ValidationConfig(Section):
    """What the data must be like before anything is trained."""

    suite: str | None = None
    """Your own Great Expectations 1.x suite, as a JSON file."""
    max_missing: float | None = Field(default=None, ge=0, le=1)
    """Stop if a feature has a larger share of missing values. By default only an empty column stops the run."""
    min_group_rows: int = Field(default=1, ge=1)
    """Stop if a group of a sensitive column has fewer rows."""


class CardConfig(Section):
    """What only people can say about a model, for its model card. An empty field shows as not stated."""

    purpose: str | None = None
    """What the model decides, and about whom."""
    owner: str | None = None
    """Who answers for it."""
    limits_rationale: str | None = None
    """Why these constraints and limits were chosen."""
    limitations: str | None = None
    """Where it must not be used."""


def _default_planned_audits(earlier_fields: dict[str, Any]) -> int:
    """Each scheduled audit is another chance of a lucky pass."""
    operations = earlier_fields.get("operations")
    return SCHEDULED_AUDITS if operations and operations.audit_schedule else 1


class Config(Section):
    """An Evenhand audit."""

    name: str = Field(pattern=NAME_PATTERN)
    """The MLflow experiment and registered model: letters, digits, spaces and _ . -"""
    task: TaskName = "classification"
    data: DataConfig
    model: ModelConfig = ModelConfig()
    require: tuple[Requirement, ...] = Field(min_length=1)
    """The gate. Every other constraint and column is still assessed and reported."""
    confidence: float = Field(default=0.95, gt=0.5, lt=1)
    mitigation: MitigationConfig = MitigationConfig()
    explain: ExplainConfig = ExplainConfig()
    reasons: dict[str, Names] = {}
    """Wording for `predict --reasons`, each with its columns. Columns that share one count together."""
    validation: ValidationConfig = ValidationConfig()
    operations: OperationsConfig = OperationsConfig()
    planned_audits: int = Field(default_factory=_default_planned_audits, ge=1, le=10_000)
    """The confidence of a pass covers any this many audits in a row. By default 12 with an audit_schedule, else 1."""
    card: CardConfig = CardConfig()
    seed: int = Field(default=0, ge=0, lt=2**32)

    @property
    def task_kind(self) -> Task:
        """The object behind `task`."""
        return TASKS[self.task]

    @property
    def bands(self) -> tuple[float, ...]:
        """The cut-offs, if there are several and the model answers with the band that they put a score in."""
        return self.model.cut_offs if self.task == "classification" and len(self.model.cut_offs) > 1 else ()

    @property
    def answer_kind(self) -> AnswerKind:
        """What the model answers with."""
        return "bands" if self.bands else _ANSWERS[self.task]

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        """`require`, with columns spelled as under `data.sensitive`."""
        return tuple(
            item.model_copy(update={"by": tuple(match_column(name, self.data.sensitive) for name in item.by)})
            for item in self.require
        )

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        for name in (name for requirement in self.require for name in requirement.by):
            if not match_column(name, self.data.sensitive):
                hint = did_you_mean(name, self.data.sensitive) or " Add it there."
                raise ValueError(f"require names {name!r}, which is not under data.sensitive.{hint}")
        strata = [name for requirement in self.require for name in requirement.within]
        for key, names in (("bins", self.data.bins), ("merge", self.data.merge)):
            for name in names:
                if not match_column(name, dict.fromkeys([*self.data.sensitive, *strata])):
                    hint = did_you_mean(name, self.data.sensitive)
                    raise ValueError(f"data.{key} names {name!r}, which is not under sensitive or within.{hint}")
        if match_column(self.data.label, strata):
            raise ValueError("within names the label. For parity given the label, require equalized_odds.")
        if uncertain := next((name for name in strata if self.data.probabilities_of(name)), None):
            raise ValueError(
                f"within names {uncertain!r}, whose groups are known only as probabilities. Name it under `by`, "
                "beside the other column."
            )
        if self.mitigation.sensitive_use == "prediction" and self.data.group_probabilities:
            raise ValueError(
                "mitigation.sensitive_use: prediction does not go with data.group_probabilities, since a served model "
                "may read neither the answers nor the probabilities. Set it to inferred."
            )
        for requirement in self.require:
            self.task_kind.check(requirement)
        self._refuse_settings_of_other_kinds()
        worded: list[str] = []
        for wording, columns in self.reasons.items():
            if not wording.strip() or not columns:
                raise ValueError("each of reasons needs a wording and its columns, as in `Low income: [salary]`.")
            for name in columns:
                if match_column(name, worded):
                    raise ValueError(f"reasons names {name!r} twice; give it one wording.")
                worded.append(name)
        if self.mitigation.select_share and self.model.threshold is not None:
            raise ValueError("mitigation.select_share sets the threshold. Remove it, or model.threshold.")
        if self.model.score and match_column(self.model.score, [*self.data.named_columns, *self.data.drop]):
            raise ValueError(f"model.score names {self.model.score!r}, which has another role under data. Give it one.")
        if self.operations.monitor_query and not self.data.url_env:
            raise ValueError("operations.monitor_query needs data.url_env, which names the database. Add it.")
        return self

    def _refuse_settings_of_other_kinds(self) -> None:
        data, model, mitigation, kind = self.data, self.model, self.mitigation, self.answer_kind
        objective = mitigation.objective
        # Each setting that only some kinds take: whether it is set, and those kinds.
        settings: dict[str, tuple[object, tuple[AnswerKind, ...]]] = {
            "data.positive": (data.positive, ("decisions", "bands")),
            "data.positive_is": (data.positive_is == "adverse", ("decisions", "bands", "amounts")),
            "data.order": (data.order, ("classes",)),
            "data.outcomes": (data.outcomes, ("decisions",)),
            "model.threshold": (model.cut_offs, ("decisions", "bands", "amounts")),
            "mitigation.select_share": (mitigation.select_share, ("decisions",)),
            "mitigation.objective: accuracy": (objective == "accuracy", ("decisions", "classes", "amounts")),
            "mitigation.objective: balanced_accuracy": (objective == "balanced_accuracy", ("decisions", "classes")),
            "mitigation.objective with costs": (isinstance(objective, Costs), ("decisions",)),
            "reasons": (self.reasons, ("decisions",)),
        }
        for key, (is_set, kinds) in settings.items():
            if is_set and kind not in kinds:
                meant = " or ".join(kinds).replace("decisions", "yes-or-no decisions")
                raise ValueError(f"{key} is for {meant}, and does not go with {_CHOSEN_BY[kind]}; remove one of them.")
        if kind == "amounts":
            measures = {item.measure for item in self.require if item.constraint == "demographic_parity"}
            if "ratio" in measures and not model.cut_offs:
                raise ValueError(RATIO_AT_EVERY_CUT_OFF)
            if model.cut_offs and not measures:
                raise ValueError(
                    "in a regression, model.threshold names where demographic_parity is judged. Require that, or "
                    "remove the threshold."
                )
        elif not model.is_given and not all(0 < each < 1 for each in model.cut_offs):
            raise ValueError("model.threshold of a model that is trained here is a probability. Give one, such as 0.3.")
