from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, final

from typing_extensions import Self, disjoint_base

from trainconf._check import Finding, _Pickled
from trainconf._core import Config
from trainconf._core.memory import Budget
from trainconf._types import ConfigLike, PathLike, Versions

__all__ = [
    "Flags",
    "Options",
    "Report",
    "ReportBase",
    "Survey",
    "audit",
    "check",
    "check_arguments",
    "check_launch",
    "diff",
    "explain",
    "fix",
    "fix_file",
    "grow_heaps_in_large_steps",
    "installed_on",
    "launches",
    "resolve",
    "rule_summaries",
    "rules_page",
    "run_id",
    "show",
]

@final
class Options:
    def __new__(
        cls,
        world_size: int | None = None,
        host: str | None = None,
        deepspeed: str | None = None,
        installed: bool = False,
        training_arguments: object = None,
        client_optimizer: bool | None = None,
        model_kind: str | None = None,
        upgrade_from: Versions | None = None,
        ignore: Iterable[str] | None = None,
        budget: Budget | None = None,
        cwd: PathLike | None = None,
        env: Mapping[str, str] | None = None,
        versions: Versions | None = None,
    ) -> Options: ...

@final
class Report:
    @property
    def ok(self) -> bool: ...
    @property
    def is_refusal(self) -> bool: ...
    @property
    def assumptions(self) -> str: ...
    def findings(self) -> list[Finding]: ...
    def raise_for_errors(self) -> None: ...
    def to_dict(self) -> dict[str, Any]: ...
    def text(self, notes: bool, colour: bool) -> str: ...

@disjoint_base
class ReportBase:
    findings: list[Finding]
    """The errors, warnings and notes: in the file's order, or without a file the gravest first."""
    def __new__(cls, report: Report | _Pickled) -> Self: ...
    @property
    def _report(self) -> Report | _Pickled: ...

@final
class Flags:
    def __new__(
        cls,
        options: Options,
        names_versions: bool,
        budget: Mapping[str, Any],
        command: bytes | None,
        standard_input: bytes | None,
        estimates: bool,
    ) -> Flags: ...

@final
class Survey:
    def __new__(
        cls,
        paths: Sequence[PathLike],
        flags: Flags,
        exclude: list[str],
        only_configs: bool,
        fix: bool,
        diff: bool,
        unsafe_fixes: bool,
        strict: bool,
    ) -> Survey: ...
    @property
    def exit_status(self) -> int: ...
    @property
    def errors(self) -> list[str]: ...
    @property
    def applied(self) -> list[str]: ...
    @property
    def changes(self) -> list[tuple[Path, str, str]]: ...
    def text(self, notes: bool, quiet: bool, colour: bool) -> str: ...
    def github(self, notes: bool, quiet: bool) -> str: ...
    def json(self) -> str: ...

def check(config: ConfigLike, options: Options) -> Report: ...
def check_arguments(options: Options) -> Report: ...
def check_launch(path: PathLike, index: int, options: Options) -> Report: ...
def launches(path: PathLike, options: Options) -> list[dict[str, Any]]: ...
def fix(config: ConfigLike, options: Options, risky: bool) -> Config: ...
def fix_file(
    path: PathLike, options: Options, risky: bool, write: bool
) -> tuple[list[tuple[Path, str, str]], list[str], Report]: ...
def show(file: PathLike | None, flags: Flags) -> dict[str, Any]: ...
def installed_on(search_path: Sequence[PathLike]) -> dict[str, str]: ...
def rule_summaries() -> list[tuple[str, str]]: ...
def explain(rule: str) -> str: ...
def grow_heaps_in_large_steps() -> None: ...
def rules_page() -> str: ...
def resolve(
    config: ConfigLike,
    options: Options,
    hidden_size: int | None,
    total_steps: int | None,
    accelerate_arguments: Mapping[str, Any] | None,
) -> Config: ...
def run_id(
    config: ConfigLike, options: Options, params: Mapping[str, Any] | None, scheme: int | None
) -> str: ...
def diff(
    a: ConfigLike, a_options: Options, b: ConfigLike, b_options: Options
) -> list[tuple[str, Any, Any]]: ...
def audit(given: Versions) -> tuple[dict[str, Any], str]: ...
