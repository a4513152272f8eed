//! Text that stays text in a script.

use crate::error::{Error, Result};
use crate::system::quote::shell_word;
use crate::text::{brief, is_unprintable};

/// One word for bash, on one line.
pub fn word(text: &str) -> Result<String> {
    let quoted = shell_word("command", text)?;
    if !text.contains(is_unprintable) {
        return Ok(quoted);
    }
    // sbatch refuses a script with a carriage return, and looks for directives at the start of every line.
    Ok(format!("$'{}'", text.bytes().map(|byte| format!("\\x{byte:02x}")).collect::<String>()))
}

/// An `#SBATCH` line for `--name` or `--name=value`.
pub fn directive(option: &str) -> Result<String> {
    let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
    let is_name = name
        .strip_prefix("--")
        .is_some_and(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'));
    if !is_name || option.contains(is_unprintable) {
        let cause = format!("\"{}\" must be --name or --name=value, on one line", brief(option));
        return Err(Error::config("sbatch", cause));
    }
    let is_plain = |value: &str| value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.,:/%@+".contains(c));
    Ok(match value.filter(|value| !is_plain(value)) {
        Some(value) => format!("#SBATCH {name}=\"{}\"\n", value.replace('\\', "\\\\").replace('"', "\\\"")),
        None => format!("#SBATCH {option}\n"),
    })
}
