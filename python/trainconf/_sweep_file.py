"""Completes what a sweep file says with the caller's keywords, and with the model that its budget names."""

from pathlib import Path
from typing import Any

from trainconf._core import Config, ConfigError, printable
from trainconf._memory import Budget
from trainconf._types import PathLike


def completed(
    path: PathLike, base: Config | None, keywords: dict[str, Any], given: dict[str, Any]
) -> tuple[Config, dict[str, Any]]:
    """The base and `Sweep`'s keywords, with those that the caller has given laid over the file's."""
    if base is None or (keywords | given).get("deepspeed") is None:
        name = "base" if base is None else "deepspeed"
        cause = f"the file does not name it; pass {name}=, or --{name} on the command line"
        error = ConfigError(printable(f"{path}: {name}: {cause}"))
        error.key = name
        raise error
    if "budget" in keywords and "budget" not in given:
        given = given | {"budget": budget(keywords["budget"], Path(path))}
    return base, keywords | given


def budget(fields: dict[str, Any], file: Path | None) -> Budget:
    """The budget that `Budget`'s arguments describe. The path of a model is relative to the file."""
    start = printable(f"{file}: budget") if file else "budget"
    keywords = dict(fields)
    if missing := [key for key in ("model", "gpu_memory", "seq_len") if key not in keywords]:
        raise ConfigError(f"{start}: it needs {' and '.join(missing)}")
    if unknown := keywords.keys() - {
        "model",
        "gpu_memory",
        "seq_len",
        *(Budget.__new__.__kwdefaults__ or ()),
    }:
        raise ConfigError(f"{start}: Budget has no argument {printable(min(unknown))}")
    model = keywords.pop("model")
    if file and isinstance(model, str) and (file.parent / model).exists():
        model = file.parent / model
    try:
        return Budget(model, **keywords)
    except (ConfigError, TypeError) as error:
        raise ConfigError(f"{start}: {error}") from None
