from trainconf._core.check import Options

__all__ = ["json_schema", "launcher_schema", "recipe_schema"]

def json_schema(deepspeed: str | None, options: Options | None = None) -> str:
    """The JSON Schema of a release, by default the newest known, as text."""

def launcher_schema(accelerate: str | None, options: Options | None = None) -> str:
    """The same for the launcher files of an Accelerate release."""

def recipe_schema(kind: str, options: Options) -> str:
    """The same for recipes, given the name of their kind."""
