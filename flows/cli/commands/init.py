"""`evenhand init`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from fairness.errors import InputError, printable
from flows.cli.commands import exclude_flag, order_flag, reading_flags
from flows.cli.console import DONE

if TYPE_CHECKING:
    from fairness.config.schema import ModelConfig
    from fairness.data.reading.options import ReadOptions

_OWN_ENVIRONMENT = "give `--environment own`, which sets `model.environment: own`"


@click.command("init")
@click.argument("data")
@click.option("--label", metavar="COL", required=True, help="The outcome to predict.")
@click.option("--sensitive", metavar="COL", multiple=True, required=True, help="May be repeated.")
@click.option("--positive", metavar="VALUE", multiple=True, help="The label's positive value; may be repeated.")
@click.option("--positive-is", type=click.Choice(["favourable", "adverse"]), help="For the person; guessed by default.")
@click.option("--multiclass", is_flag=True, help="Each value of the label is a class; guessed for up to 10 values.")
@order_flag
@click.option("--keep-group", metavar="WORD", multiple=True, help="Judge this word for 'not stated' as a group.")
@click.option("--uri", metavar="URI", help="Audit this fitted MLflow model. Loading it runs its code.")
@click.option(
    "--environment",
    type=click.Choice(["shared", "own"]),
    help="own runs it with the packages that it was logged with, which are installed for it.",
)
@click.option("--score", metavar="COL", help="Audit this column of scores.")
@click.option(
    "--threshold", type=float, multiple=True, help="Today's cut-off, on the model's own scale; several make bands."
)
@click.option("--kind", metavar="PATH", help="Train this: a built-in kind, or the import path of your estimator.")
@click.option("--inputs", type=click.Choice(["encoded", "raw"]), help="raw gives it the named columns.")
@click.option("--out", metavar="CONFIG", required=True, help="The YAML file to write.")
@click.option("--force", is_flag=True, help="Replace CONFIG if it exists.")
@exclude_flag
@reading_flags
def command(
    data: str,
    label: str,
    sensitive: tuple[str, ...],
    positive: tuple[str, ...],
    positive_is: Literal["favourable", "adverse"] | None,
    multiclass: bool,
    order: list[str],
    keep_group: tuple[str, ...],
    uri: str | None,
    environment: str | None,
    score: str | None,
    threshold: tuple[float, ...],
    kind: str | None,
    inputs: str | None,
    out: str,
    force: bool,
    options: "ReadOptions",
) -> int:
    """Look at data and write a commented config that runs as it stands.

    DATA is a file, folder, glob or URL.
    """
    from sklearn.exceptions import InconsistentVersionWarning

    from fairness.config.loading import parse_config
    from fairness.data.reading import SourceUnavailableError, describe_source
    from fairness.drafting.draft import DraftRequest, draft_config
    from fairness.report.terminal import paragraph
    from tasks.system.outputs import write_files
    from tasks.system.progress import collected_warnings

    file = _config_file(out, data, force)
    stem = file.stem if options.query else Path(describe_source(data)).name.partition(".")[0]
    columns = list(dict.fromkeys(sensitive))
    model = _own_model(
        uri=uri, environment=environment, score=score, threshold=threshold or None, kind=kind, inputs=inputs
    )
    written = _from_folder(data, file.parent)
    request = DraftRequest(
        data,
        written,
        stem,
        label,
        columns,
        list(positive),
        positive_is,
        options,
        model,
        keep_group,
        multiclass,
        order,
    )
    try:
        with collected_warnings(InconsistentVersionWarning):  # they would bury the error, and the audit reports them
            draft = draft_config(request)
    except SourceUnavailableError as error:
        raise InputError(str(error)) from None
    except InputError as error:
        said = str(error).replace("model.threshold", "--threshold").replace("data.order", "--order")
        raise InputError(said.replace("audit it with `model.environment: own`", _OWN_ENVIRONMENT)) from None
    parse_config(draft.text(), file)  # what cannot be loaded is not written
    write_files(file.parent, {file.name: draft.text()})
    print(f"Wrote {printable(out)}. Confirm these guesses, marked CHECK there:")
    for check in draft.checks:
        print(paragraph(check, "- "))
    print(f"\nThen run: {printable(shlex.join(['evenhand', 'audit', out, '--out', 'report']))}")
    return DONE


def _own_model(**flags: str | tuple[float, ...] | None) -> "ModelConfig | None":
    """The model that the flags name, if they name one, with MLflow connected where it lies there."""
    from pydantic import ValidationError

    from fairness.config.loading import explain
    from fairness.config.schema import ModelConfig

    given = {name: value for name, value in flags.items() if value is not None}
    if not given:
        return None
    if (uri := str(given.get("uri", ""))) and ":" not in uri:
        given["uri"] = str(Path(uri).expanduser().resolve())
    try:
        model = ModelConfig.model_validate(given)
    except ValidationError as error:
        raise InputError(f"The model's flags: {explain(error.errors())}") from None
    if uri.startswith(("models:", "runs:")):
        from tasks.tracking.client import connect

        connect(create=False)
    return model


def _config_file(out: str, data: str, force: bool) -> Path:
    """The file to write, unless writing it would lose something."""
    from tasks.system.outputs import output_folder

    given = Path(out).expanduser()
    file = output_folder(given.parent) / given.name
    if file.is_dir() or not given.name or out.endswith(("/", os.sep)):
        raise InputError(f"--out {out} is a folder. Name a file, such as config.yaml.")
    if file.resolve() == Path(data).resolve():
        raise InputError(f"--out {out} is the data itself. Name another file.")
    if os.path.lexists(file) and not force:
        raise InputError(f"{out} exists already. Name another file, or give --force to replace it.")
    return file


def _from_folder(source: str, folder: Path) -> str:
    """Relative where the data is near the config, so that both can move together."""
    from fairness.data.reading.sources import is_url

    if is_url(source):
        return source
    path = Path(source).expanduser().resolve()
    near = any(path.is_relative_to(base) and base != base.parent for base in (folder, *folder.parents[:2]))
    text = Path(os.path.relpath(path, folder) if near else path).as_posix()
    return f"./{text}" if text.startswith("~") else text
