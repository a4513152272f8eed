"""Sweeps."""

__all__: list[str] = []
