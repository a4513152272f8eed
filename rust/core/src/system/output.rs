//! Files and folders that trainconf writes, and may read again later.

use std::fs;
use std::path::Path;

/// Whether anything has this name.
pub fn exists(path: &Path) -> bool {
    path.exists()
}

/// Whether a regular file holds exactly these bytes.
pub fn holds(path: &Path, content: &[u8]) -> bool {
    path.is_file() && fs::read(path).is_ok_and(|old| old == content)
}
