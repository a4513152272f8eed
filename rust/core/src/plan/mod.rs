//! Configs that fit a cluster.
