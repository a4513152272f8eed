//! Grids of configs.
