//! Text that stays text in a shell command.

use crate::error::{Error, Result};
use crate::text::brief;

/// The text as one word for a POSIX shell. `key` is named in the error.
pub fn shell_word(key: &str, text: &str) -> Result<String> {
    let refusal = |_| Error::config(key, format!("\"{}\" holds a NUL, which no argument can", brief(text)));
    shlex::try_quote(text).map(Into::into).map_err(refusal)
}
