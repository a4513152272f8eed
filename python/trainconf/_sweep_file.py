"""The part of a sweep file that needs Python: its budget, whose model may be a name on the hub."""

from pathlib import Path
from typing import Any

from trainconf._core import ConfigError, printable
from trainconf._memory import Budget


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
