__all__ = ["json_schema"]

def json_schema(deepspeed: str | None) -> str:
    """The JSON Schema of a release, by default the newest known, as text."""
