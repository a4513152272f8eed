"""`audit` and `Audit`."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypedDict

from trainconf._core import check as _core
from trainconf._types import Versions


class Pin(TypedDict):
    """A release that has a part in a conflict, and where it is pinned."""

    package: str
    version: str
    file: str | None
    line: int | None


class Conflict(TypedDict):
    severity: Literal["error", "warning", "note"]
    message: str
    condition: str | None
    pins: list[Pin]
    evidence: str
    source: str | None


class Defect(TypedDict):
    name: str
    package: str
    message: str
    condition: str
    releases: str
    way_out: str
    evidence: str
    source: str


@dataclass(frozen=True)
class Audit:
    """The conflicts and known defects of a set of releases. `str()` gives it as the command prints it.

    `ok` says that no conflict is an error. `cure` maps each package to its release in the smallest change
    that leaves no error and no warning: it is empty if none is needed, and None if none was found.
    """

    __module__ = "trainconf"

    ok: bool
    versions: dict[str, str]
    conflicts: list[Conflict]
    cure: dict[str, str] | None
    defects: list[Defect]
    unchecked: list[str]
    _text: str = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The audit as `--format json` prints it."""
        return {name: value for name, value in asdict(self).items() if name != "_text"}

    def __str__(self) -> str:
        return self._text.rstrip("\n")


def audit(versions: Versions = "installed") -> Audit:
    """The conflicts between releases and their known defects, whatever the launch. Nothing is imported.

    `versions` is `"installed"`, `"project"`, the path of a requirements, lock or environment file, of a
    Python environment or of a project's folder, or a mapping from package to version or range.
    """
    found, text = _core.audit(versions)
    return Audit(**found, _text=text)
