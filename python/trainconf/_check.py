"""`check` and `fix`."""

import copy
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from trainconf import _release
from trainconf._core import Config, ConfigError
from trainconf._core import check as _core
from trainconf._core.memory import Budget
from trainconf._keywords import refuse_unknown, spelt_out
from trainconf._launch import Launch
from trainconf._types import ConfigLike, Host, PathLike, Versions

if TYPE_CHECKING:
    from typing_extensions import Unpack

ModelKind: TypeAlias = Literal["pipeline", "moe"]


@dataclass(frozen=True)
class Fix:
    """A cure for a finding. A safe one keeps the evident meaning; any other must be opted in to."""

    __module__ = "trainconf"

    title: str
    safe: bool


@dataclass(frozen=True)
class Label:
    """Another place that has a part in a finding, perhaps in another file."""

    __module__ = "trainconf"

    path: str
    message: str
    file: str | None
    line: int | None
    column: int | None


@dataclass(frozen=True)
class Finding:
    """Something that a rule has found. `path` is dotted, and empty for the whole config."""

    __module__ = "trainconf"

    rule: str
    severity: Literal["error", "warning", "note"]
    path: str
    message: str
    file: str | None
    line: int | None
    column: int | None
    fix: Fix | None
    related: tuple[Label, ...] = ()


@dataclass(frozen=True)
class _Pickled:
    """What a report says, in place of the core's report, which points into the files that it read."""

    ok: bool
    assumptions: str
    data: dict[str, Any]
    words: str
    error: ConfigError | None

    def raise_for_errors(self) -> None:
        if self.error is not None:
            raise copy.copy(self.error)

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self.data)

    def findings(self) -> list[Finding]:
        rows = self.to_dict()["findings"]
        for row in rows:
            row["fix"] = row["fix"] and Fix(**row["fix"])
            row["related"] = tuple(Label(**label) for label in row["related"])
        return [Finding(**row) for row in rows]

    def text(self, notes: bool, colour: bool) -> str:
        return self.words


class Report(_core.ReportBase):
    """What `check` found, and what it assumed. Its `str` is the text that the command prints."""

    __module__ = "trainconf"

    @property
    def ok(self) -> bool:
        """Whether there is no error."""
        return self._report.ok

    @property
    def unchecked(self) -> list[str]:
        """What could not be looked at, and why. `ok` says nothing of these."""
        return [row["message"] for row in self.to_dict()["unchecked"]]

    @property
    def host(self) -> Host:
        """The host, as given or as inferred."""
        host: Host = self.to_dict()["host"]
        return host

    @property
    def deepspeed(self) -> str:
        """The release, as given or as found."""
        return str(self.to_dict()["deepspeed"])

    @property
    def assumptions(self) -> str:
        """The release, host and world size that the verdict rests on, in words."""
        return self._report.assumptions

    def raise_for_errors(self) -> None:
        """Raise a `ConfigError` that lists the errors, if there are any."""
        self._report.raise_for_errors()

    def to_dict(self) -> dict[str, Any]:
        """The report as `--format json` gives it for one file."""
        return self._report.to_dict()

    def __reduce__(self) -> tuple[type["Report"], tuple[_Pickled]]:
        error = None
        try:
            self.raise_for_errors()
        except ConfigError as raised:
            error = raised.with_traceback(None)
        return Report, (_Pickled(self.ok, self.assumptions, self.to_dict(), str(self), error),)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self._report.text(False, False).rstrip()

    def __repr__(self) -> str:
        return f"<Report ok={self.ok}, {len(self.findings)} findings, for {self.assumptions}>"


class CheckOptions(TypedDict, total=False):
    """The rarer keywords of `check` and `fix`. Filling in nine defaults would slow every call."""

    training_arguments: object
    client_optimizer: bool | None
    model_kind: ModelKind | None
    upgrade_from: Versions | None
    ignore: Iterable[str] | None
    budget: Budget | None
    cwd: PathLike | None
    env: Mapping[str, str] | None
    versions: Versions | None


def _core_options(
    world_size: int | None, host: Host | None, deepspeed: str | None, options: CheckOptions, caller: str
) -> _core.Options:
    refuse_unknown(options, CheckOptions, caller)
    return _core.Options(world_size, host, *_release.asked(deepspeed), **options)


@lru_cache(maxsize=256)
def _plain_options(world_size: int | None, host: Host | None, deepspeed: str | None) -> _core.Options:
    """Most calls give no other keyword, and give the same ones again and again."""
    return _core_options(world_size, host, deepspeed, {}, "check")


@spelt_out(CheckOptions, {})
def check(
    config: ConfigLike | Launch,
    *,
    world_size: int | None = None,
    host: Host | None = None,
    deepspeed: str | None = None,
    **options: "Unpack[CheckOptions]",
) -> Report:
    """Predict what a launch script, a `Launch`, a DeepSpeed config or a launcher config will do.

    A path is read as its host reads it; anything else is taken to be passed as a dict. By default the host is
    inferred, and the release is the installed one, else the newest known.

    `training_arguments` is a `TrainingArguments` or a mapping of some of its fields. `client_optimizer` says
    whether the script passes a torch optimizer. `upgrade_from` is the DeepSpeed release, or the `versions`,
    that the launch was written for, to report defaults that have changed. `ignore` names rules to silence.
    With a `Budget`, a run that will not fit the GPU gets a warning. `cwd`, `env` and `versions` are as in
    `launches`.
    """
    # Options remember the programs that they have read, and those may change, so a file gets new ones.
    # Asking an abstract class such as PathLike is slow, and most calls pass a dict.
    if (
        (type(config) is dict or not isinstance(config, (Launch, str, os.PathLike)))
        and (type(world_size) is int or world_size is None)
        and not options
    ):
        try:
            plain = _plain_options(world_size, host, deepspeed)
        except TypeError:
            pass  # an unhashable argument, which the long way refuses by name
        else:
            return Report(_core.check(config, plain))
    if not isinstance(config, Launch):
        return Report(_core.check(config, _core_options(world_size, host, deepspeed, options, "check")))
    path, index, read_with = config._source
    options["cwd"] = options.get("cwd") or read_with["cwd"]
    for name in ("env", "versions"):
        if options.get(name) is None:
            options[name] = read_with[name]
    return Report(
        _core.check_launch(path, index, _core_options(world_size, host, deepspeed, options, "check"))
    )


@spelt_out(CheckOptions, {})
def fix(
    config: ConfigLike,
    *,
    unsafe: bool = False,
    world_size: int | None = None,
    host: Host | None = None,
    deepspeed: str | None = None,
    **options: "Unpack[CheckOptions]",
) -> Config:
    """The config with the safe fixes applied, and with `unsafe` the others too. Keywords are as in `check`.

    No file is written: `trainconf check --fix` edits one in place.
    """
    return _core.fix(config, _core_options(world_size, host, deepspeed, options, "fix"), unsafe)
