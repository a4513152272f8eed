//! What the drop-in modules compute.
