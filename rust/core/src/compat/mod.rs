//! The md5 ids and file names that existing launch scripts have on disk.

mod dumps;

use std::path::Path;

pub use dumps::Dumps;
use md5::{Digest, Md5};

use crate::error::Result;
use crate::system::{atomic, output};

/// The digits of an md5 that a file name holds, unless two configs share them.
const SHORT_DIGITS: usize = 8;

/// The md5 of some bytes, in lower-case hexadecimal.
pub fn md5_hex(bytes: &[u8]) -> String {
    base16ct::lower::encode_string(&Md5::digest(bytes))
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
    let short = format!("{prefix}.{}.{extension}", id.get(..SHORT_DIGITS).unwrap_or(id));
    let path = folder.join(&short);
    // If the write finds the name taken, another rank may just have saved the same content.
    if !output::exists(&path) && atomic::write_new(&path, content)? || output::holds(&path, content) {
        return Ok(short);
    }
    let long = format!("{prefix}.{}.{extension}", md5_hex(content));
    let path = folder.join(&long);
    if !output::holds(&path, content) {
        atomic::write(&path, content)?;
    }
    Ok(long)
}
