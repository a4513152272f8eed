"""The flags of torchrun, and of the older `python -m torch.distributed.launch`."""

from . import flags
from .excerpt import Package
from .fetch import Source
from .spans import Tables

# torch's actions that take their default from a variable.
_FROM_ENVIRONMENT = ("env", "check_env")


def read(release: str) -> Tables:
    """What one release accepts."""
    package = Package(Source("torch", release))
    parser = package["torch.distributed.run"].get_args_parser()
    keys = flags.describe(parser)
    for action in parser._actions:
        if type(action).__name__ in _FROM_ENVIRONMENT:
            keys[action.dest]["env"] = f"PET_{action.dest.upper()}"
    older = flags.describe(flags.parser_of(package["torch.distributed.launch"].parse_args))
    keys |= {name: facts | {"only": "launch"} for name, facts in older.items() if name not in keys}
    return {"keys": keys}
