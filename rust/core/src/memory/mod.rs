//! Memory estimates.
