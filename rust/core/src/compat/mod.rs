//! The md5 ids and file names that existing launch scripts have on disk.

mod dumps;

use std::fs;
use std::path::Path;

pub use dumps::Dumps;
use md5::{Digest, Md5};

use crate::error::Result;
use crate::system::atomic;

/// The digits of an md5 that a file name holds, unless two configs share them.
const SHORT_DIGITS: usize = 8;

/// The md5 of some bytes, in lower-case hexadecimal.
pub fn md5_hex(bytes: &[u8]) -> String {
    let mut hex = String::with_capacity(32);
    hex.extend(
        Md5::digest(bytes)
            .iter()
            .flat_map(|byte| [byte >> 4, byte & 15])
            .map(|n| dumps::hex_digit(n) as char),
    );
    hex
}

/// Saves `content` in `folder` as `<prefix>.<first 8 digits of id>.<extension>`, and returns the name.
///
/// If other content has that name, it stays, and this file is named by the whole md5 of its content.
pub fn save_without_overwriting(
    folder: &Path,
    prefix: &str,
    id: &str,
    extension: &str,
    content: &[u8],
) -> Result<String> {
    let holds_content = |path: &Path| path.is_file() && fs::read(path).is_ok_and(|old| old == content);
    let short = format!("{prefix}.{}.{extension}", id.get(..SHORT_DIGITS).unwrap_or(id));
    let path = folder.join(&short);
    // If the write finds the name taken, another rank may just have saved the same content.
    if !path.exists() && atomic::write_new(&path, content)? || holds_content(&path) {
        return Ok(short);
    }
    let long = format!("{prefix}.{}.{extension}", md5_hex(content));
    let path = folder.join(&long);
    if !holds_content(&path) {
        atomic::write(&path, content)?;
    }
    Ok(long)
}
