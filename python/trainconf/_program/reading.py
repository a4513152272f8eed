"""The state of reading one program, and what has been learnt so far."""

from __future__ import annotations

from .files import Files, UnreadableError
from .values import Condition, Conditions, Function, Lazy, Module, Parse, Parser

MAX_FILES = 200
MAX_CALL_DEPTH = 30
MAX_STEPS = 500_000
MAX_PARSES = 16
MAX_TEXT = 4096


class Coverage:
    """The branches in which something happens. What happens on both sides happens outside too."""

    def __init__(self) -> None:
        self.places: set[Conditions] = set()

    def add(self, conditions: Conditions) -> None:
        self.places.add(conditions)
        while conditions:
            (branch, side), conditions = conditions[-1], conditions[:-1]
            if (*conditions, (branch, not side)) not in self.places:
                return
            self.places.add(conditions)

    @property
    def everywhere(self) -> bool:
        return () in self.places


class Reading:
    def __init__(self, files: Files, cwd: str, search_path: list[str]) -> None:
        self.files = files
        self.cwd = cwd
        self.program = ""

        self.search_path = search_path
        self.search_path_is_known = True
        self.likely_installed: list[str] = []
        self.modules: dict[str, Module] = {}
        self.libraries: set[str] = set()
        self.files_read = 0
        self.importing = 0
        self.put_off: list[Lazy] = []

        self.steps = 0
        self.place = ("", 0)  # the file and line of the call being made
        self.stack: list[Function] = []
        self.uneventful_calls: set[object] = set()
        self.events = 0
        self.branches = 0
        self.conditions: Conditions = ()

        self.open_because: str | None = None
        self.second_reader: str | None = None
        self.last_parser: Parser | None = None
        self.parses: list[Parse] = []
        self.parsed = Coverage()
        self.in_file_branch = False
        self.config_file_ways: set[str] = set()
        self.config_file_suffixes: set[str] = set()
        self.ignores_unknown_keys = False

        self.assigned: set[str] = set()
        self.assigns_unknown = False
        self.opens_deepspeed_config = False
        self.trains_with: set[str] = set()
        self.library_calls: set[str] = set()
        self.train_calls: list[Conditions] = []
        self.trained = Coverage()
        self.do_train_conditions: set[Condition] = set()
        self.may_exit_before_training = False

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise UnreadableError(f"reading the program takes more than {MAX_STEPS:,} steps")

    def new_branch(self) -> int:
        self.spend(len(self.conditions))
        self.branches += 1
        return self.branches

    @property
    def refuses_unknown(self) -> bool:
        """Whether every way through the program so far has refused the flags that it does not know."""
        if not self.parses or not self.parsed.everywhere:
            return False
        strict = [parse for parse in self.parses if parse.refuses_unknown]
        return len(strict) == len(self.parses) or any(not parse.conditions for parse in strict)

    @property
    def is_decided(self) -> bool:
        """Whether reading on can change nothing about the set of flags."""
        return self.open_because is not None or self.refuses_unknown

    def doubt(self, reason: str) -> None:
        """Leaves the set of flags open, unless it is too late for anything to widen it."""
        if not self.is_decided:
            self.open_because = reason
