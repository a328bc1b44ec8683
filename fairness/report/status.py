"""The status of a store's models, as terminal text and as one page."""

from fairness.report.cells import Cell, Column, Row, Table, bounds, requirement_key, verdict_cell
from fairness.report.pages import render
from fairness.report.terminal import paragraph, table_text
from fairness.results.status import AuditStatus, ChampionStatus, LimitStatus, ModelStatus, MonitorStatus, Status
from fairness.results.wording import figure, subject

_EMPTY = "This store has no audits yet."
_ALL_WELL = "Nothing needs attention."


def status_text(status: Status) -> str:
    """Return a table of the models, a table of their limits, and what needs attention."""
    if not status.models:
        return _EMPTY
    lines = [paragraph(each.text, f"{model.name}: ") for model in status.models for each in model.attention]
    attention = "\n".join(["Needs attention, the most urgent first:", *lines]) if lines else _ALL_WELL
    return "\n\n".join([table_text(model_table(status)), table_text(limit_table(status)), attention])


def status_page(status: Status) -> str:
    """Return the status as one HTML page."""
    concerned = [model for model in status.models if model.attention]
    headline = (
        f"{len(concerned):,} of {len(status.models):,} models {'needs' if len(concerned) == 1 else 'need'} attention."
    )
    is_breached = any(each.breach for model in concerned for each in model.monitors)
    return render(
        "status.html",
        status=status,
        headline=headline if concerned else _ALL_WELL if status.models else _EMPTY,
        tone="fail" if is_breached else "inconclusive" if concerned else "pass",
        concerned=concerned,
        models=model_table(status),
        limits=limit_table(status),
    )


def model_table(status: Status) -> Table:
    """Return a row for each model."""
    titles = ("Model", "Champion", "Signed", "Last audit", "Last batch", "Evidence")
    return Table([Column(title, title.lower(), kind="text") for title in titles], list(map(_model_row, status.models)))


def limit_table(status: Status) -> Table:
    """Return a row for each limit of each model, with its latest value."""
    titles = ("Model", "Requirement", "Latest", "Limit", "From", "Verdict")
    rows = [_limit_row(model, each, is_first=not at) for model in status.models for at, each in enumerate(model.limits)]
    return Table([Column(title, title.lower(), kind="text") for title in titles], rows)


def _model_row(model: ModelStatus) -> Row:
    # A breach in any column of decisions is what the reader must see.
    monitor = max(model.monitors, key=lambda each: each.breach, default=None)
    return Row([Cell(model.name), *_champion(model.champion), _audit(model.last_audit), *_monitor(monitor)])


def _champion(champion: ChampionStatus | None) -> list[Cell]:
    if champion is None:
        return [Cell("none"), Cell("-")]
    days = int(champion.age_days)
    age = f"{days:,} day{'s' * (days != 1)}"
    signed = champion.signed_by or ("nobody (automatic)" if champion.automatic else "nobody")
    version = Cell(
        f"version {champion.version}", f"version {champion.version}, {age}", [f"{age}, since {champion.since[:10]}"]
    )
    return [version, Cell(signed)]


def _audit(audit: AuditStatus | None) -> Cell:
    if audit is None:
        return Cell("-")
    day, standing = audit.created[:10], (audit.decision or "").replace("_", " ")
    if audit.verdict is None:
        return Cell("no result", f"{day} no result", [day])
    return Cell(verdict_cell(audit.verdict).text, f"{day} {audit.verdict}", [day, standing], tone=audit.verdict)


def _monitor(monitor: MonitorStatus | None) -> list[Cell]:
    if monitor is None:
        return [Cell("none"), Cell("-")]
    day, rows = monitor.last_batch[:10], f"{monitor.rows:,} rows"
    batch = Cell(verdict_cell(monitor.verdict).text, f"{day} {monitor.verdict}", [day, rows], tone=monitor.verdict)
    standing = "-" if monitor.evidence is None else f"{figure(monitor.evidence)} of {monitor.alarm_line:,.0f}"
    remarks = [
        f"{monitor.batches:,} batch{'es' * (monitor.batches != 1)}",
        (monitor.decision and f"of {monitor.decision}") or "",
    ]
    if monitor.breach:
        return [batch, Cell("✕ Breach", f"BREACH, {standing}", [standing, *remarks], tone="fail")]
    return [batch, Cell(standing, remarks=remarks)]


def _limit_row(model: ModelStatus, limit: LimitStatus, is_first: bool) -> Row:
    value, between = Cell("withheld" if limit.withheld else "n/a"), bounds(limit.low, limit.high)
    if limit.value is not None:
        text = f"{limit.measure} {figure(limit.value)}"
        value = Cell(text, f"{text} ({between})", [between])
    bound = Cell(f"{'at least' if limit.measure == 'ratio' else 'at most'} {limit.limit:g}")
    name = Cell(model.name, model.name if is_first else "", rows=len(model.limits) if is_first else 0)
    source = Cell("last batch" if limit.source == "batch" else "audit")
    return Row(
        [name, Cell(subject(limit), requirement_key(limit)), value, bound, source, verdict_cell(limit.verdict)],
        divider=is_first,
    )
