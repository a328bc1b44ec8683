"""Read what MLflow recorded with a model: its code, its requirements and its Python. None of it is run."""

import platform
import posixpath
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from io import BytesIO
from typing import Any

import yaml
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

_ENVIRONMENT_FILES = ("python_env.yaml", "conda.yaml", "uv.lock", "pyproject.toml")
_INCLUDE = re.compile(r"(?:-([rc])|--([rc])(?:equirement|onstraint))[\s=]*(.+)")


class Recorded:
    """The record in a model's zipped folder."""

    def __init__(self, archive: bytes) -> None:
        self._files = zipfile.ZipFile(BytesIO(archive))
        self._names = self._files.namelist()

    @property
    def brings_code(self) -> bool:
        """Whether it holds modules, or classes pickled by value, which another version's could replace."""
        if any(name.startswith("code/") or name.endswith(".py") for name in self._names):
            return True
        # cloudpickle gives every copy of a class one id, and loading a copy overwrites the methods of the others.
        return any(b"_make_skeleton_class" in self._files.read(name) for name in self._names if name.endswith(".pkl"))

    @property
    def requirements(self) -> list[str]:
        """The lines of its requirements, with those of the files that they include, and without its constraints."""
        return [line for line, is_constraint in self._lines("requirements.txt") if not is_constraint]

    @property
    def needs_conda(self) -> bool:
        """Whether it lists conda packages, which MLflow's other managers leave out."""
        listed = [each for each in self._yaml("conda.yaml").get("dependencies") or () if isinstance(each, str)]
        return any(not re.match(r"(python|pip|setuptools|wheel)(?![\w-])", each) for each in listed)

    @property
    def environment_key(self) -> str:
        """A digest that is the same for models that were logged with the same environment."""
        lines = list(self._lines("requirements.txt"))
        local = tuple(posixpath.normpath(line) for line, _ in lines if "/" in line or line.endswith(".whl"))
        digest = sha256(repr(lines).encode())
        for name in sorted(self._names):
            if name in _ENVIRONMENT_FILES or name.startswith(local):
                digest.update(self._files.read(name))
        return digest.hexdigest()[:20]

    def other_versions(self) -> dict[str, tuple[str, str | None]]:
        """For each package that is not here as it was recorded: that version or range, and the one here, if any."""
        flavors = self._yaml("MLmodel").get("flavors") or {}
        lines = [line for line, _ in self._lines("requirements.txt")]
        wanted = set(named(self.requirements))
        if fitted_with := flavors.get("sklearn", {}).get("sklearn_version"):
            lines.append(f"scikit-learn=={fitted_with}")
            wanted.add("scikit-learn")
        other = {name: versions for name, versions in unmet(lines).items() if name in wanted or versions[1]}
        python = str(flavors.get("python_function", {}).get("python_version", ""))
        if python and python.split(".")[:2] != list(platform.python_version_tuple()[:2]):
            other["python"] = python, platform.python_version()
        return other

    def _text(self, name: str) -> str:
        return self._files.read(name).decode("utf-8-sig", "replace") if name in self._names else ""

    def _yaml(self, name: str) -> dict[str, Any]:
        with suppress(yaml.YAMLError):  # MLflow says what is wrong with it, on loading
            if isinstance(content := yaml.safe_load(self._text(name)), dict):
                return content
        return {}

    def _lines(self, name: str, is_constraint: bool = False, above: tuple[str, ...] = ()) -> Iterator[tuple[str, bool]]:
        for written in re.sub(r"\\\r?\n", " ", self._text(name)).splitlines():
            line = re.sub(r"(^|\s)(#|--hash).*", "", written).strip()
            if included := _INCLUDE.fullmatch(line):
                path = posixpath.normpath(posixpath.join(posixpath.dirname(name), included[3]))
                if path not in above:
                    yield from self._lines(path, is_constraint or "c" in included.groups()[:2], (*above, name))
            elif line:
                yield line, is_constraint


def named(lines: list[str]) -> dict[str, Requirement]:
    """Return the requirements that name a package and apply here, by its normal name. Of two, the first is kept."""
    return {canonicalize_name(each.name): each for each in reversed(list(_parsed(lines)))}


def unmet(lines: list[str]) -> dict[str, tuple[str, str | None]]:
    """Return, for each requirement that is not met here, the version or range that it asks for and the one here."""
    found: dict[str, tuple[str, str | None]] = {}
    for each in _parsed(lines):
        here = installed(each.name)
        if here is None or not each.specifier.contains(here[1], prereleases=True):
            asked = str(each.specifier).removeprefix("==") or "any version"
            found.setdefault(canonicalize_name(each.name), (asked, here and here[1]))
    return found


def installed(name: str) -> tuple[str, str] | None:
    """Return the name and version of what provides a package here, as xgboost-cpu provides xgboost; or None."""
    with suppress(PackageNotFoundError):
        return name, version(name)
    providers = distributions().get(name.replace("-", "_"))
    return (providers[0], version(providers[0])) if providers else None


def pinned_as_here(lines: list[str]) -> list[str]:
    """Return requirements at the versions that are installed here, less those that are not installed.

    Lines with a URL stay, since a public index may hold something else under a private package's name.
    """
    pins = [line for line in lines if "://" in line]
    for each in named([line for line in lines if "://" not in line]).values():
        if here := installed(each.name):
            extras = f"[{','.join(sorted(each.extras))}]" if each.extras else ""
            pins.append(f"{here[0]}{extras}=={Version(here[1]).public}")
    return sorted(set(pins), key=pins.index)


@cache
def distributions() -> Mapping[str, list[str]]:
    """Return the distributions that provide each importable package."""
    return packages_distributions()


def _parsed(lines: list[str]) -> Iterator[Requirement]:
    for line in lines:
        with suppress(InvalidRequirement):  # an option, a path or a bare URL
            requirement = Requirement(line)
            if not line.endswith(".whl") and (requirement.marker is None or requirement.marker.evaluate()):
                yield requirement
