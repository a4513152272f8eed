"""Memory estimates and plans."""

__all__: list[str] = []
