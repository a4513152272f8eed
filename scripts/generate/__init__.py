"""Generators of rust/core/data: what each release of a library accepts."""
