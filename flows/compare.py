"""The comparison of a name's audits, as a flow."""

from typing import Any

from prefect import flow

from tasks.record import compare_audits, read_audits, save_result
from tasks.system.outputs import output_folder


@flow(name="evenhand-compare")
def compare(name: str, out: str | None = None, last: int = 20, between: list[str] | None = None) -> dict[str, Any]:
    """Set a model's recorded audits side by side.

    Parameters
    ----------
    name
        The name in the model's config.
    out
        A folder for comparison.json and comparison.html.
    last
        How many of the newest audits to show.
    between
        Two runs whose differences are wanted: ids, their first characters, or "champion". By default the last two.

    Returns
    -------
    dict
        The fields of `fairness.results.comparison.Comparison`.

    Examples
    --------
    >>> compare("loans")["runs"][-1]["verdict"]
    'pass'
    """
    folder = output_folder(out) if out else None
    history = read_audits(name, last, between or ())
    comparison = compare_audits(history)
    if folder:
        save_result(comparison, folder)
    return comparison.to_dict()
