"""pyproject.toml against the source's imports, and against the pinned versions."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PACKAGES = ("fairness", "flows", "tasks")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = {canonicalize_name(each.name): each for each in map(Requirement, PROJECT["dependencies"])}
# Distributions that an extra brings through another, whose version that other decides.
BROUGHT_BY_EXTRAS = {"dask", "distributed"}


def imported():
    for file in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_import_is_declared():
    extras = (lines for name, lines in PROJECT["optional-dependencies"].items() if name not in ("dev", "benchmarks"))
    declared = {*REQUIRED, *BROUGHT_BY_EXTRAS}
    declared |= {canonicalize_name(Requirement(line).name) for lines in extras for line in lines}
    providers, modules = packages_distributions(), set(imported()) - {*sys.stdlib_module_names, *PACKAGES}
    assert "pydantic_core" in modules
    assert {
        name for name in modules if declared.isdisjoint(map(canonicalize_name, providers.get(name, [name])))
    } == set()


def test_every_dependency_is_pinned_within_its_bounds():
    lines = (line.partition("==") for line in (ROOT / "constraints.txt").read_text().splitlines())
    pins = {canonicalize_name(name): version for name, _, version in lines}
    assert [name for name, each in REQUIRED.items() if name not in pins or pins[name] not in each.specifier] == []
