__all__ = ["json_schema", "launcher_schema"]

def json_schema(deepspeed: str | None) -> str:
    """The JSON Schema of a release, by default the newest known, as text."""

def launcher_schema(accelerate: str | None) -> str:
    """The same for the launcher files of an Accelerate release."""
