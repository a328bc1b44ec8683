"""A row of the examiner's table: one group's decisions or amounts against those of a reference group."""

from typing import Literal

from fairness.results.base import CutOff, Record

FOUR_FIFTHS = 0.8
NOT_A_VERDICT = (
    'A p-value is not the verdict: "not significant" is no pass, since too few rows make any gap not significant.'
)


class StratifiedTest(Record):
    """A group's odds of the favourable decision over the reference's, among like rows. None where it is undefined.

    Weights, shared ids and corrected answers leave only the `odds_ratio`, since the tests need a plain sample.
    """

    within: list[str]
    strata: int  # those that hold both groups and both decisions
    fewest_rows: int  # that one of the two groups has in them
    withheld: bool = False
    odds_ratio: float | None = None  # Mantel-Haenszel
    odds_ratio_low: float | None = None
    odds_ratio_high: float | None = None
    statistic: float | None = None  # with the continuity correction
    p_value: float | None = None
    homogeneity_statistic: float | None = None  # Breslow-Day, of one odds ratio in all strata
    homogeneity_p_value: float | None = None
    difference: float | None = None  # of amounts, in one mix of the strata; `p_value` is then Welch's


class GroupComparison(Record):
    """A group against its reference. `difference`, `z` and `smd` are negative where the group does worse.

    Rates are weighted if the rows are, and counts never. Intervals and p-values are two-sided. Where the groups have
    probabilities, the counts are of those who answered.
    """

    by: list[str]
    group: list[str]
    reference: list[str]
    reference_is: Literal["named", "most_favoured"]
    n: int
    favourable: int | None = None
    rate: float | None = None
    reference_n: int
    reference_favourable: int | None = None
    reference_rate: float | None = None
    difference: float | None = None
    ratio: float | None = None
    ratio_low: float | None = None
    ratio_high: float | None = None  # None if there is no upper bound
    below_four_fifths: bool | None = None
    z: float | None = None
    p_value: float | None = None
    test: Literal["fisher_exact", "z", "welch"] | None = None  # of `p_value`; the last two allow for weights and ids
    # How many more people would be favoured at `reference_rate`, and at the two groups' rate together.
    shortfall: float | None = None
    shortfall_at: Literal["reference_rate"] = "reference_rate"
    shortfall_at_pooled_rate: float | None = None
    # Of amounts, in place of the rates. `shortfall` is then the sum that would bring the group to the reference's mean.
    mean: float | None = None
    median: float | None = None
    reference_mean: float | None = None
    reference_median: float | None = None
    smd: float | None = None  # of the scores or amounts, over the two groups' pooled standard deviation
    stratified: StratifiedTest | None = None
    cut_off: CutOff | None = None  # among several, the one that makes these decisions
    left_out: bool = False  # of the verdicts, as too small
    withheld: bool = False
    # With probabilities: whether the figures are of the answers alone, or corrected to stand for all rows.
    basis: Literal["answers", "corrected"] | None = None
    estimated_n: float | None = None  # the group's rows among all, of which a corrected shortfall is

    def without_figures(self) -> "GroupComparison":
        """Return the row with its names and sizes alone."""
        kept = {"by", "group", "reference", "reference_is", "n", "reference_n", "cut_off", "left_out", "basis"}
        return GroupComparison(**self.model_dump(include=kept), withheld=True)
