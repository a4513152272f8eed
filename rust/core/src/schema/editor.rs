//! A JSON Schema for editors.
