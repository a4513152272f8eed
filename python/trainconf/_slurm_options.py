"""The keywords that the writers of Slurm scripts share."""

from collections.abc import Mapping


def sbatch_options(sbatch: Mapping[str, object] | None) -> list[str]:
    """Each option as `--name` or `--name=value`. One that is None or False is left out."""
    if not isinstance(sbatch, Mapping | None):
        raise TypeError(f"sbatch: must be a mapping of option names to values, not {sbatch!r}")
    return [
        "--" + str(name).lstrip("-").replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in (sbatch or {}).items()
        if value is not None and value is not False
    ]
