"""What is recorded of a table: its split and its screening. None of it identifies a row."""

from typing import Literal

from fairness.constraints import SensitiveUse
from fairness.results.base import Record, SparseRecord

LEAK_AUC = 0.93  # a leak with a lower AUC was found by where it is filled in
Recoding = Literal["wholly", "partly"]


class SplitRecipe(SparseRecord):
    """What decides the side of the split that a row is on."""

    split_seed: int
    test_share: float
    id: str | None
    # Identical rows were set aside as copies, kept on one side as twins, or split as different people.
    repeats: Literal["copies", "twins", "people", "none"] = "people"
    # Where the test rows are not a random share.
    time: str | None = None
    test_from: str | float | None = None
    test_set: str | None = None  # the digest of the user's own, or "all rows" for a fitted model that is only assessed
    # Without an id, a row's side follows from its values.
    columns: list[str] | None = None
    sketch: str = ""  # the smallest row hashes, cut short: enough to tell growth from rewriting


class RepeatedRows(Record):
    """What was made of rows that are identical to another. `read_as` is None if there are none."""

    setting: Literal["auto", "copies", "people"]
    read_as: Literal["copies", "people"] | None
    copies: int  # rows that were set aside
    alike: int  # rows that count as different people
    suspected: int = 0  # those of them that may be copies: they stay on one side of the split, and can bar a pass


class GroupSize(Record):
    """The rows of one group in the whole data; with probabilities, as many as those and the answers suggest."""

    by: list[str]
    group: list[str]
    n: int


class Leak(Record):
    """A feature that alone nearly gives away the label."""

    feature: str
    measure: Literal["auc", "r2"]
    strength: float


class StandIn(Record):
    """A feature from which a sensitive column can largely be told, or that `recodes` it in all rows or in some.

    With the measure "r2", it largely determines the probabilities of that column's groups.
    """

    feature: str
    sensitive: str
    measure: Literal["auc", "r2"] = "auc"
    strength: float
    recodes: Recoding | None = None

    @property
    def use(self) -> SensitiveUse:
        """The least use of the sensitive column by a model that reads this feature."""
        return "prediction" if self.recodes == "wholly" else "inferred" if self.recodes else "none"


class FeatureProfile(SparseRecord):
    """How often a feature has a value, and the share of those `within` its usual range, for the monitor."""

    column: str
    filled: float
    low: float | None = None
    high: float | None = None
    within: float | None = None


class GivenModel(Record):
    """A fitted model or a score that an audit started from."""

    score: str | None  # the column
    uri: str | None  # with an alias resolved to its version
    threshold: float | None
    seems_trained_on_these_rows: bool
    digest: str | None = None  # of the fitted model's files


class DataSummary(Record):
    """An audit's data: where it came from, its digests, its split, and what screening found."""

    source: str
    digest: str
    test_digest: str
    rows: int
    development_rows: int
    test_rows: int
    unlabelled: int
    label_values: list[str] | None
    classes: list[str] = []  # of `task: multiclass`, in the order of their codes, as `label_values` then are
    split: SplitRecipe
    features: list[str]
    groups: list[GroupSize]
    repairs: list[str]
    leaks: list[Leak]
    stand_ins: list[StandIn]
    repeats: RepeatedRows | None = None
