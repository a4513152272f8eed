//! The names that hold secrets, and the values under them that are none.

const SECRET_WORDS: &[&str] =
    &["apikey", "authorization", "cookie", "credential", "credentials", "secret", "secrets", "webhook"];
const PASSWORD_WORDS: &[&str] = &["passphrase", "passwd", "password", "passwords"];
/// Words before `key` that make it a secret.
const KEY_KINDS: &[&str] = &[
    "access",
    "account",
    "api",
    "auth",
    "aws",
    "comet",
    "encryption",
    "hf",
    "license",
    "openai",
    "private",
    "signing",
    "ssh",
    "wandb",
];
/// Words before `token` that make it a piece of text, as most tokens in this field are.
const TEXT_TOKEN_KINDS: &[&str] = &[
    "audio",
    "blank",
    "boi",
    "bos",
    "cls",
    "delimiter",
    "end",
    "eod",
    "eoi",
    "eos",
    "eot",
    "image",
    "mask",
    "pad",
    "padding",
    "per",
    "placeholder",
    "prefix",
    "sep",
    "special",
    "start",
    "stop",
    "suffix",
    "unk",
    "video",
];
/// Words that ask the reader to put a secret in their place.
const PLACEHOLDER_WORDS: &[&str] = &[
    "change",
    "changeme",
    "dummy",
    "empty",
    "example",
    "false",
    "here",
    "insert",
    "key",
    "none",
    "null",
    "password",
    "placeholder",
    "replace",
    "required",
    "secret",
    "todo",
    "token",
    "true",
    "xxx",
    "your",
];
/// A shorter secret is likely to occur in other text by chance.
pub(super) const SHORTEST: usize = 6;
/// From this length, a run of letters and digits is no word.
const SHORTEST_RANDOM: usize = 16;

fn is_in(list: &[&str], word: &str) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The words of a name in any style: `HFToken`, `hf-token` and `hf_token2` all have two.
fn words(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for run in name.split(|c: char| !c.is_ascii_alphabetic()).filter(|run| !run.is_empty()) {
        let (bytes, mut start) = (run.as_bytes(), 0);
        for at in 1..bytes.len() {
            let lower_follows = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || lower_follows) {
                words.push(&run[start..at]);
                start = at;
            }
        }
        words.push(&run[start..]);
    }
    words
}

enum Holds {
    /// Any text that a person has chosen.
    Password,
    Key,
    /// A token of some service, or else one of a tokenizer.
    AnyToken,
}

fn holds(name: &str) -> Option<Holds> {
    let words = words(name);
    let (last, earlier) = words.split_last()?;
    let before = earlier.last().copied().unwrap_or_default();
    let has = |list| words.iter().any(|word| is_in(list, word));
    if has(PASSWORD_WORDS) || is_in(&["pwd"], last) && !before.is_empty() {
        Some(Holds::Password)
    } else if has(SECRET_WORDS)
        || is_in(&["key", "keys", "token", "tokens"], last) && is_in(KEY_KINDS, before)
    {
        Some(Holds::Key)
    } else {
        (is_in(&["token"], last) && !is_in(TEXT_TOKEN_KINDS, before)).then_some(Holds::AnyToken)
    }
}

/// Whether a name such as `hf_token`, `apiKey` or `AWS_SECRET_ACCESS_KEY` usually holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    holds(name).is_some()
}

/// Whether this value under this name is a secret, and not a placeholder, a path, a number or a switch.
pub(super) fn is_secret(name: &str, value: &str) -> bool {
    if value.len() < SHORTEST {
        return false;
    }
    let Some(holds) = holds(name).filter(|_| !is_placeholder(value) && !is_path(value)) else { return false };
    let is_mixed = value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic);
    let is_random = value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| run.len() >= SHORTEST_RANDOM);
    match holds {
        Holds::Password => true,
        _ if value.contains(' ') => false,
        Holds::Key => is_random || is_mixed,
        Holds::AnyToken => is_random || is_mixed && value.len() >= 2 * SHORTEST_RANDOM,
    }
}

/// Whether the text stands for a secret that is written elsewhere, or that the reader is to fill in.
pub(super) fn is_placeholder(value: &str) -> bool {
    value.contains(['<', '{', '[', '`'])
        || value.starts_with(['$', '%'])
        || ["xxxx", "XXXX", "***", "...", "your", "Your", "YOUR", "EXAMPLE"]
            .iter()
            .any(|mark| value.contains(mark))
        || value.split(['_', '-', ' ']).any(|word| is_in(PLACEHOLDER_WORDS, word))
}

fn is_path(value: &str) -> bool {
    let ending = value.rsplit_once('.').map_or("", |(_, ending)| ending);
    // A key in base 64 may start with a slash too, but then it is long and has capitals.
    value.starts_with('/') && (value.len() < 40 || !value.contains(|c: char| c.is_ascii_uppercase()))
        || value.starts_with(['~', '.'])
        || is_in(&["cfg", "env", "ini", "json", "key", "pem", "sh", "toml", "txt", "yaml", "yml"], ending)
}
