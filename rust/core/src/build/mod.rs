//! Configs from typed options.
