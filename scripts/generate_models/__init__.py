"""Turns Transformers' config classes and modules into the data of rust/core/data/models."""
