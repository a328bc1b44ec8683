"""The base classes of all results."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, cast

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from fairness.results.assessment import Assessment
    from fairness.results.audit import AuditResult

FORMAT = 1
CutOff = float | str  # between ordered classes it is in words, such as "B or better"
Verdict = Literal["pass", "fail", "inconclusive"]


class Record(BaseModel):
    """A frozen part of a result. Results are stored, so a new field needs a default."""

    model_config = ConfigDict(frozen=True, defer_build=True, validate_by_name=True, serialize_by_alias=True)

    def to_dict(self) -> dict[str, Any]:
        """Return the record as plain JSON types. An undefined number is None."""
        return self.model_dump(mode="json")

    def __setstate__(self, state: dict[Any, Any]) -> None:
        # A pickle of an earlier release lacks the newer fields.
        super().__setstate__(state)
        for name in type(self).model_fields.keys() - self.__dict__.keys():
            self.__dict__[name] = type(self).model_fields[name].get_default(call_default_factory=True)

    def but(self, **changes: object) -> Self:
        """Return a copy with these fields replaced."""
        return self.model_copy(update=changes)


class SparseRecord(Record):
    """A record that writes only the fields that were given, such as `loss` for a regressor and not `accuracy`."""

    @model_serializer(mode="wrap")
    def _given_fields(self, write: SerializerFunctionWrapHandler) -> dict[str, object]:
        absent = type(self).model_fields.keys() - self.model_fields_set
        return {name: value for name, value in write(self).items() if name not in absent}


class ShowsItself:
    """How audits and assessments appear in a notebook. The drawing libraries load on first use."""

    def to_frame(self) -> "pd.DataFrame":
        """Return the figures as a table: a row per group for an assessment, a row per candidate for an audit."""
        from fairness.report.notebook import result_frame

        return result_frame(self._result)

    def plot(self) -> "Figure":
        """Draw the required figures with their bounds against the limits, and return the matplotlib figure."""
        from fairness.report.notebook import result_figure

        return result_figure(self._result)

    def save_report(self, path: str | Path) -> Path:
        """Write the report, one HTML file with no script and no person's row, and return its path.

        Parameters
        ----------
        path
            The file to write. Missing folders are made.
        """
        from fairness.report.pages import report_page
        from fairness.results.suppression import suppressed

        page, file = report_page(suppressed(self._result)), Path(path).expanduser()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page, encoding="utf-8", errors="backslashreplace")
        return file

    def _repr_html_(self) -> str:
        from fairness.report.notebook import result_html

        return result_html(self._result)

    @property
    def _result(self) -> "Assessment | AuditResult":
        return cast("Assessment | AuditResult", self)
