"""The three ways in: a model to train, a column of scores, or a fitted model. Each says what it reads and learns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier

from fairness.auditing.cohorts import LabelColumn
from fairness.auditing.fetching import fetch_model
from fairness.auditing.own_model.columns import columns_of
from fairness.auditing.own_model.fitted import Examined, examine_fitted
from fairness.auditing.own_model.pipeline import examine_pipeline
from fairness.auditing.roles import feature_columns, is_categorical
from fairness.config.schema import BUILT_IN_KINDS, Config
from fairness.constraints import CALIBRATION
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.features import MAX_CATEGORIES, MIN_CATEGORY_PEOPLE
from fairness.data.labels import NO_LABEL
from fairness.data.reading import Table
from fairness.data.values import factorize, find_column, match_column
from fairness.errors import InputError, listing
from fairness.model.adapters import GivenChances, GivenNumber, GivenScore
from fairness.model.inputs import Inputs
from fairness.model.original import Original
from fairness.model.rules import CutOff, GivenClass
from fairness.model.served import Interface
from fairness.results.assessment import Reason
from fairness.results.data import GivenModel
from fairness.results.reasons import reason
from fairness.training.cut_off_costs import ranking_z
from fairness.training.leakage import MOST_ROWS, seems_trained_on
from fairness.training.learners import (
    LEARNERS,
    Classifier,
    Learner,
    MulticlassClassifier,
    Regressor,
    for_classes,
    group_learner,
    make_estimator,
    make_learner,
    seeded,
    with_encoded_classes,
)
from fairness.training.own_cut_off import own_threshold

REPAIRING_METHODS = {"frontier": ("training", "inferred", "prediction"), "threshold_optimizer": ("prediction",)}


class Source(ABC):
    """Where the model comes from.

    Attributes
    ----------
    columns
        The features, in the order of the model's inputs.
    original
        The fitted model, if there is one.
    examined
        How a model that takes named columns is called.
    """

    columns: list[str]
    original: Original | None = None
    examined: Examined | None = None

    def __init__(self, table: Table, label: LabelColumn, config: Config) -> None:
        self.table, self.label, self.config = table, label, config
        self.columns = feature_columns(list(table.frame.columns), config.data)

    @property
    def develops(self) -> bool:
        """Whether anything is fitted or chosen. If not, every row can be a test row."""
        return True

    def is_categorical(self, name: str) -> bool:
        """Return whether a feature's values are codes: the config says so, or the model takes them as text."""
        own = self.examined.columns if self.examined else ()
        texts = [self.columns[each.feature] for each in own if each.format and each.format.kind == "text"]
        return is_categorical(name, self.config.data) or name in texts

    def completed(self, interface: Interface) -> Interface:
        """Return the interface with what this source needs beyond the encoded features."""
        return interface.model_copy(update={"raw": self.examined.columns}) if self.examined else interface

    @abstractmethod
    def learner(self, interface: Interface, inputs: Inputs, labels: Array) -> Learner:
        """Return the learner for the development rows, of which some may have no label."""

    def record(self, interface: Interface, inputs: Inputs, rows: Cohort) -> GivenModel | None:
        """Return what the result says of a model that was given."""
        return None


class Trained(Source):
    """`model.kind`: an estimator that Evenhand fits."""

    def __init__(self, table: Table, label: LabelColumn, config: Config) -> None:
        super().__init__(table, label, config)
        if config.model.inputs == "raw":  # it gets the columns in the order of the file
            estimator = seeded(make_estimator(config.model, LEARNERS[config.task]), config.seed)
            names = {name: table.written_names.get(name, name) for name in table.frame.columns if name in self.columns}
            self.examined = examine_pipeline(estimator, table, names, self.columns, label, config)

    def learner(self, interface: Interface, inputs: Inputs, labels: Array) -> Learner:
        """Return the config's estimator, with its settings in terms of the user's classes."""
        config = self.config
        learner = make_learner(config.model, _categories(interface), config.task, config.seed)
        if self.label.classes:
            return for_classes(learner, self.label.classes)
        if not (answers := self.label.answers):
            return learner
        known, threshold = np.flatnonzero(labels != NO_LABEL), next(iter(config.model.cut_offs), None)
        if threshold is None and config.model.kind not in BUILT_IN_KINDS:
            own_labels = np.array(answers if type(answers[0]) is type(answers[1]) else (0, 1))
            with suppress(ValueError, TypeError):  # training reports an estimator that cannot be fitted
                matrix = inputs.take(known).matrix
                threshold = own_threshold(
                    learner.estimator, matrix, own_labels[labels[known]], own_labels[1], config.seed
                )
        return with_encoded_classes(replace(learner, plain_threshold=threshold), answers, labels[known])


class Given(Source):
    """A model that is never refitted. Its score, its class, or its chances of the classes come first in the inputs."""

    cut_off: CutOff
    decisions_only: Reason | None = None  # why, if it has no score that a rule could be put on
    has_own_cut_off = False
    reads_sensitive = False

    @property
    def develops(self) -> bool:
        """Whether a method can repair it, or a capacity has to become a threshold."""
        mitigation = self.config.mitigation
        repairs = any(mitigation.sensitive_use in REPAIRING_METHODS.get(name, ()) for name in mitigation.methods)
        if self.config.answer_kind != "decisions":
            repairs = "frontier" in mitigation.methods and mitigation.sensitive_use in REPAIRING_METHODS["frontier"]
        if self.label.is_amount:  # a bound on the loss alone would need retraining
            return repairs and any(not item.definition.is_loss for item in self.config.require)
        return bool(not self.decisions_only and (repairs or mitigation.select_share))

    @property
    def _threshold(self) -> float | None:
        return self.cut_off.threshold if self.config.answer_kind == "decisions" else None

    def _learner(self, is_category: Sequence[bool], inputs: Inputs, labels: Array) -> Learner:
        scores = inputs.matrix[:, 0]
        self._refuse_unscored(scores)
        learner: Learner
        if self.label.is_amount:
            learner = Regressor(GivenNumber())
        elif classes := len(self.label.classes):
            learner = MulticlassClassifier(GivenChances(classes), classes=classes, weighs_classes=True)
            if self.decisions_only:  # there are no chances to read
                learner = replace(learner, estimator=DummyClassifier(), own_rule=GivenClass())
        else:
            self._check_scores(scores, labels)
            learner = Classifier(GivenScore(), cut_off=self.cut_off)
        has_scores = self.develops if self.label.is_amount else not self.decisions_only
        return replace(
            learner,
            group_estimator=group_learner(is_category, self.config.seed) if has_scores else None,
            fixed=self.decisions_only or reason("fitted_already"),
            reads_sensitive=self.reads_sensitive,
        )

    def _refuse_unscored(self, scores: Floats) -> None:
        """A decision can be missing, and counts as a blank. A missing amount has no loss."""
        if np.isnan(scores).all() or (self.label.is_amount and np.isnan(scores).any()):
            raise InputError(f"{np.isnan(scores).sum():,} rows have no score. Give each row one, or remove those rows.")

    def _check_scores(self, scores: Floats, labels: Array) -> None:
        known = ~np.isnan(scores)
        if ranking_z(scores, labels, 50_000) < -3:
            raise InputError(
                "Higher scores go with the negative label, but a higher score must mean more positive. Check "
                "data.positive and data.positive_is, or negate the score."
            )
        is_chance = scores[known].min() >= 0 and scores[known].max() <= 1
        if self.config.mitigation.select_share and self.decisions_only:
            raise InputError("mitigation.select_share needs scores, and the model gives decisions only. Remove it.")
        if any(item.constraint == CALIBRATION for item in self.config.require) and (
            self.decisions_only or not is_chance
        ):
            raise InputError(
                "calibration needs scores that are chances, from 0 to 1, and this model gives none. Give those, or "
                "remove the requirement."
            )
        if self.config.bands and self.decisions_only:
            raise InputError("Several values of model.threshold need scores, and the model gives decisions only.")
        if self.config.mitigation.select_share or self.decisions_only or self.has_own_cut_off:
            return
        senseless = [
            each for each in self.config.model.cut_offs if CutOff(each).selects(scores[known]).mean() in (0, 1)
        ]
        if senseless or (self.config.model.threshold is None and self.cut_off.threshold == 0.5 and not is_chance):
            raise InputError(
                f"The scores run from about {scores[known].min():.2g} to {scores[known].max():.2g}, so a threshold of "
                f"{next(iter(senseless), 0.5):g} makes no sense. Give today's cut-off as model.threshold."
            )


class ScoreColumn(Given):
    """`model.score`: a column that any system scored."""

    def __init__(self, table: Table, label: LabelColumn, config: Config) -> None:
        super().__init__(table, label, config)
        score = find_column(config.model.score or "", self.columns, "model.score")
        if label.classes:
            _check_predicted_classes(table.frame[score], label)
            self.decisions_only = reason("decisions_only")
        elif table.formats[score].kind not in ("number", "boolean") or match_column(score, config.data.categorical):
            raise InputError(f"model.score: column {score!r} must hold numbers. Correct it, or name another.")
        if label.answers and _has_two_values_at_most(table.frame[score]):
            self.decisions_only = reason("decisions_only")
        self.cut_off = CutOff(next(iter(config.model.cut_offs), 0.5))
        if label.is_amount and self.develops:  # the test rows too
            self._refuse_unscored(table.frame[score].to_numpy(dtype=float, na_value=np.nan))
        # Other columns serve only to infer groups.
        infers = self.develops and config.mitigation.sensitive_use == "inferred"
        self.columns = [score, *(name for name in self.columns if infers and name != score)]

    def completed(self, interface: Interface) -> Interface:
        """Read a score of true and false as a number, and a class as its code."""
        score = interface.features[0]
        reading: dict[str, object] = {"categories": None, "format": score.format.model_copy(update={"kind": "number"})}
        if self.label.classes:
            reading = {"categories": tuple(self.label.keys or ())}
        return interface.model_copy(update={"features": (score.model_copy(update=reading), *interface.features[1:])})

    def learner(self, interface: Interface, inputs: Inputs, labels: Array) -> Learner:
        """Return the learner that calibrates the score."""
        return self._learner(_categories(interface), inputs, labels)

    def record(self, interface: Interface, inputs: Inputs, rows: Cohort) -> GivenModel:
        """Name the column. What its system was trained on cannot be told, since its inputs are not known."""
        return GivenModel(score=self.columns[0], uri=None, threshold=self._threshold, seems_trained_on_these_rows=False)


class FittedModel(Given):
    """`model.uri`: a fitted model in MLflow."""

    original: Original

    def __init__(self, table: Table, label: LabelColumn, config: Config, fetched: Original | None) -> None:
        super().__init__(table, label, config)
        self.original = fetched or fetch_model(config.model.uri or "", config.model.environment)
        expect = config.model.expect and find_column(config.model.expect, table.frame.columns, "model.expect")
        in_file_order = [name for name in table.frame.columns if name in self.columns and name != expect]
        names = columns_of(self.original, table, in_file_order)
        self.columns = list(names)
        uncertain = [*config.data.answer_columns, *config.data.probability_columns]
        if read := [name for name in self.columns if name in uncertain]:
            raise InputError(
                f"The model {self.original.uri} reads {listing(read)}. With data.group_probabilities, a served model "
                "may read neither the answers nor the probabilities. Retrain it without."
            )
        if barred := [name for name in self.columns if name not in (*in_file_order, *config.data.sensitive)]:
            raise InputError(
                f"The model {self.original.uri} reads {listing(barred)}, which the config drops or gives another role. "
                "A fitted model cannot do without; take it out of data.drop, or retrain."
            )
        sensitive = [name for name in self.columns if name in config.data.sensitive]
        self.reads_sensitive = bool(sensitive)
        if sensitive and config.mitigation.sensitive_use != "prediction":
            raise InputError(
                f"The model {self.original.uri} reads the sensitive column {listing(sensitive)}, so its level is "
                "prediction. Allow that with mitigation.sensitive_use: prediction, or retrain without it."
            )
        self.examined, outputs = examine_fitted(self.original, table, names, label, config)
        self._carried, self.cut_off = outputs.carried, outputs.cut_off
        self.has_own_cut_off = outputs.basis == "own_cut_off"
        if outputs.carried.output == "decision":
            self.decisions_only = reason(
                outputs.basis if outputs.basis in ("no_cut_off", "not_likeliest") else "decisions_only"
            )
        if label.is_amount and self.develops:  # the test rows too
            self._refuse_unscored(outputs.judged)

    def completed(self, interface: Interface) -> Interface:
        """Add the columns that the model takes, and how its answers are read."""
        return super().completed(interface).model_copy(update={"carried": self._carried})

    def learner(self, interface: Interface, inputs: Inputs, labels: Array) -> Learner:
        """Return the learner that calibrates the model's scores."""
        return self._learner([False] * self._carried.width + _categories(interface), inputs, labels)

    def record(self, interface: Interface, inputs: Inputs, rows: Cohort) -> GivenModel:
        """Give the model's version, and say whether it seems to know these rows."""
        references: list[Any] = []
        if not self.label.is_amount:
            references = [group_learner(_categories(interface), 0, linear=linear) for linear in (True, False)]
        labelled = np.flatnonzero(self.config.task_kind.has_label(rows.labels))[:MOST_ROWS]
        matrix, labels, frame = inputs.matrix[labelled], rows.labels[labelled], rows.frame.iloc[labelled]
        scores, encoded = matrix[:, 0], matrix[:, self._carried.width :]
        if self.label.classes:  # the commonest against the rest
            commonest = np.bincount(labels).argmax()
            scores = (scores == commonest) * 1.0 if self.decisions_only else matrix[:, commonest]
            labels = (labels == commonest) * 1
        # Evenhand's learners must tell apart what the model does, or its lead would look like having seen the rows.
        for column in interface.raw:
            if (feature := interface.features[column.feature]).categories is not None:
                encoded[:, column.feature] = _common_codes(column.values_in(frame, feature))
        features = Inputs(encoded, np.zeros(len(labels)))
        seen = not self.config.model.unseen_rows and seems_trained_on(scores, features, labels, references)
        return GivenModel(
            score=None,
            uri=self.original.uri,
            threshold=self._threshold,
            seems_trained_on_these_rows=seen,
            digest=sha256(self.original.archive).hexdigest()[:16],
        )


def source_of(table: Table, label: LabelColumn, config: Config, fetched: Original | None = None) -> Source:
    """Return the way in that the config's `model` section names."""
    if config.model.uri:
        return FittedModel(table, label, config, fetched)
    if config.model.score:
        return ScoreColumn(table, label, config)
    return Trained(table, label, config)


def _check_predicted_classes(column: pd.Series, label: LabelColumn) -> None:
    factor = factorize(column)
    if others := [code for code, key in enumerate(factor.keys) if key not in (label.keys or ())]:
        raise InputError(
            f"model.score: with task: multiclass, column {column.name!r} must hold the predicted class, but data row "
            f"{factor.first_row(others[0]):,} has none of {listing(label.classes)}. Write it as the label is written."
        )


def _categories(interface: Interface) -> list[bool]:
    return [feature.categories is not None for feature in interface.features]


def _common_codes(values: pd.Series) -> Ints:
    """A code for each value that many rows have, and one more for all the others."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    counts = np.bincount(codes)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    common: Ints = np.minimum(ranks, min((counts >= MIN_CATEGORY_PEOPLE).sum(), MAX_CATEGORIES))[codes]
    return common


def _has_two_values_at_most(column: pd.Series) -> bool:
    return all(rows.nunique() <= 2 for rows in (column.head(1000), column))  # the first rows settle a real score
