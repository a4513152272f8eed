"""Configs from typed keywords."""

__all__: list[str] = []
