//! The releases in which a framework's command changed.

use crate::schema::Version;

/// LLaMA-Factory reads a node's rank from `NODE_RANK`, and before from `RANK`. Upstream: `main` in cli.py.
pub const LLAMAFACTORY_NODE_RANK: Version = Version(0, 9, 1);

/// `RDZV_ID` makes LLaMA-Factory's job elastic. Upstream: `main` in cli.py.
pub const LLAMAFACTORY_ELASTIC: Version = Version(0, 9, 3);
