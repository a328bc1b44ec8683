"""Refit the learner without the features that drive the gaps. Only a refit shows what dropping one does.

Other features often take over from a dropped one, so the drivers are measured again after each step.
"""

from dataclasses import dataclass

import numpy as np

from fairness.assessment.judge import measure_limits
from fairness.data.arrays import Ints
from fairness.data.values import factorize, value_key
from fairness.explaining.drivers import Explained, gap_drivers
from fairness.explaining.shapley import Mixer, commonest_cells, one_row_each, typical_cells
from fairness.model.reduced import Held, Reduced, with_held
from fairness.model.served import Interface
from fairness.results.reasons import MethodNotApplicableError, reason
from fairness.training.development import Baseline, Candidate, Development, Proposal
from fairness.training.selection import evaluate

DRIVER_ROWS = 20_000
SURE_TO_PASS = 0.99  # with this chance, dropping more could only cost accuracy


def fit(development: Development, baseline: Baseline) -> Proposal:
    """Return a model for each set of features that was left out: the strongest drivers together, and one by one."""
    if development.learner.fixed:
        raise MethodNotApplicableError(reason("needs_retraining", cause=development.learner.fixed))
    assert development.interface is not None
    search = _Search(development, development.interface, baseline)
    fits_each = len(np.unique(development.folds)) + 1
    sets, strongest = development.feature_search_fits // fits_each, search.drivers(baseline.candidate)
    if len(development.interface.features) == 1:
        raise MethodNotApplicableError(reason("one_feature"))
    if not strongest:
        raise MethodNotApplicableError(reason("no_drivers"))

    kept_for_singles = min(len(strongest) - 1, (sets - 1) // 2)
    candidates = [latest := search.refit((strongest[0],))]
    while len(candidates) < sets - kept_for_singles and len(latest.without) + 1 < len(development.interface.features):
        evaluation = evaluate(latest, development, baseline)
        if evaluation.forecast.chance >= SURE_TO_PASS or not evaluation.useful:
            break
        if not (remaining := search.drivers(latest)):
            break
        candidates.append(latest := search.refit((*latest.without, remaining[0])))
    candidates += [search.refit((name,)) for name in strongest[1 : 1 + sets - len(candidates)]]
    used = reason(
        "fits_used", fits=len(candidates) * fits_each, allowed=development.feature_search_fits, each=fits_each
    )
    return Proposal(candidates, (used,))


@dataclass(frozen=True)
class _Search:
    development: Development
    interface: Interface
    baseline: Baseline

    def drivers(self, candidate: Candidate) -> list[str]:
        """The features that measurably widen some required gap, by their share of the limits, the strongest first."""
        development, rows = self.development, np.arange(min(len(self.development.labels), DRIVER_ROWS))
        inputs, rule = development.inputs.take(rows), candidate.fitted(development)
        mixer = Mixer(self.interface, inputs.encoded.matrix, inputs.matrix if self.interface.raw else None, {})
        cohort = development.cohort.take(rows)
        # A model that remembers its rows has no errors on them, so which groups differ is read out of sample.
        findings = measure_limits(cohort, candidate.out_of_sample[rows], development.criteria)
        findings = [finding for finding in findings if finding.value is not None]
        explained = Explained(rule, mixer, inputs, cohort, rule.predict(inputs), criteria=development.criteria)
        strengths: dict[str, float] = {}
        for finding, gap in zip(findings, gap_drivers(explained, findings, len(rows)), strict=True):
            assert finding.limit is not None
            room = 1 - finding.limit if finding.measure == "ratio" else finding.limit
            for driver in gap.features:
                if driver.kind == "feature" and driver.contribution > 2 * driver.error:
                    strengths[driver.feature] = strengths.get(driver.feature, 0.0) + driver.contribution / room
        return sorted(strengths, key=lambda name: -strengths[name])

    def refit(self, without: tuple[str, ...]) -> Candidate:
        """The learner, fitted with these features held constant."""
        development, learner = self.development, self.development.learner
        held = tuple(sorted(map(self._held, without), key=lambda each: each.position))
        width = len(self.interface.features)
        inputs = with_held(development.inputs, held, width)

        def fit_rows(rows: Ints) -> object:
            rows = development.with_labels(rows)
            return learner.fit(inputs.take(rows).matrix, development.labels[rows], development.weights_of(rows))

        fitted = development.cross_fit(fit_rows, lambda estimator, rows: learner.scores(estimator, inputs.take(rows)))
        rule, outputs = development.plain_rule(*fitted, self.baseline.outputs)
        return Candidate("feature_search", "training", Reduced(rule, held, width), outputs, without)

    def _held(self, name: str) -> Held:
        position = [feature.name for feature in self.interface.features].index(name)
        if not self.interface.raw:
            return Held(position)
        # A team's own pipeline may refuse a zero or a blank, so it gets a usual value.
        at, column = next((at, each) for at, each in enumerate(self.interface.raw) if each.feature == position)
        values = self.development.inputs.matrix[column.name]
        values = values.take(one_row_each(self.development.people, len(values))).dropna()
        cells = typical_cells(feature := self.interface.features[position], values, 1) if len(values) else []
        value = cells[0] if cells else None
        if feature.categories is not None:
            value = commonest_cells(factorize(values), values).get(value_key(value) or "")
        return Held(at, value, column.name, given=column.model_dump_json())
