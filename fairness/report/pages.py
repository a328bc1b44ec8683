"""Render the HTML pages. Every value is escaped, and cut to a length that keeps a page small."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fairness.assessment.wording import figure, group_name
from fairness.constraints import CONSTRAINTS
from fairness.report import explanation
from fairness.report.excerpts import clipped
from fairness.results.assessment import Assessment, Origin
from fairness.results.audit import AuditResult
from fairness.results.monitor import MonitorResult

MOST_CHARACTERS = 2000
MOST_BLOCK_CHARACTERS = 50_000
# Controls, and the marks that would reverse the text and figures that follow them.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _shown(value: object, most: int = MOST_CHARACTERS) -> object:
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], clipped(value, most))


def _percent(value: float | None) -> str:
    """Never rounds to 0% or 100% what is not."""
    if value is None:
        return "n/a"
    if 0 < value < 0.0005:
        return "<0.1%"
    if 0.9995 <= value < 1:
        return ">99.9%"
    return f"{value:.1%}"


def _place(value: float, scale: float = 1) -> str:
    return f"{min(max(value / scale, 0), 1):.1%}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fairness.report"), autoescape=True, undefined=StrictUndefined, finalize=_shown,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    environment.filters |= {
        "figure": lambda value: "n/a" if value is None else figure(value),
        "percent": _percent,
        "count": "{:,}".format,
        "group": lambda names: clipped(group_name(names), 90),
        "words": lambda name: name.replace("_", " "),
        "constraint": lambda name: CONSTRAINTS[name].title.capitalize(),
        "quoted": lambda name: f'"{name}"' if " " in name else name,  # a name has no other special character
        "place": _place,
        "signed": explanation.signed,
        "rate_words": explanation.rate_title,
        "gap_words": explanation.describe_gap,
        "condition_words": explanation.describe_condition,
        "when": lambda stamp: f"{stamp[:10]} {stamp[11:16]} UTC",
        "block": lambda text: Markup.escape(_shown(text, MOST_BLOCK_CHARACTERS)),
    }
    return environment


def render(template: str, **values: object) -> str:
    """Fill a template of this package with `values`."""
    return _environment().get_template(template).render(values)


def report_page(result: AuditResult | MonitorResult | Assessment, origin: Origin | None = None) -> str:
    """Return the report as one HTML page, with no script and no person's row.

    Parameters
    ----------
    result
        An audit, recorded or not; a monitor run; or an assessment.
    origin
        For an assessment, the file and the command that it came from.
    """
    from fairness.report.summary import summarise  # late, so that `plain_page` does not depend on the charts

    return render("report.html", page=summarise(result, origin))


def plain_page(result: AuditResult | MonitorResult | Assessment, error: Exception) -> str:
    """Return a page with the verdict alone, to stand in for a report that `error` kept from being drawn."""
    sentences = [] if isinstance(result, Assessment) else result.summary
    return render("plain.html", verdict=result.verdict, sentences=sentences, fault=type(error).__name__)
