//! Secrets that are known by their look alone.

use crate::read::Span;

/// How a service's tokens start, the fewest characters that follow, and those allowed beside letters and digits.
const PREFIXES: [(&str, usize, &str); 19] = [
    ("hf_", 30, ""),
    ("api_org_", 30, ""),
    ("wandb_v1_", 30, "_"),
    ("sk-", 20, "_-"),
    ("AKIA", 16, ""),
    ("ASIA", 16, ""),
    ("AIza", 35, "_-"),
    ("ghp_", 30, ""),
    ("gho_", 30, ""),
    ("ghu_", 30, ""),
    ("ghs_", 30, ""),
    ("ghr_", 30, ""),
    ("github_pat_", 30, "_"),
    ("glpat-", 20, "_-"),
    ("gsk_", 40, ""),
    ("nvapi-", 40, "_-"),
    ("xoxa-", 10, "_-"),
    ("xoxb-", 10, "_-"),
    ("xoxp-", 10, "_-"),
];
/// For each byte, a bit for each of those prefixes that has it first, and the same for the second and third place.
const IN_PREFIXES: [[u32; 3]; 256] = {
    let (mut table, mut at) = ([[0; 3]; 256], 0);
    while at < 3 * PREFIXES.len() {
        table[PREFIXES[at / 3].0.as_bytes()[at % 3] as usize][at % 3] |= 1 << (at / 3);
        at += 1;
    }
    table
};
/// The ends of the names of a URL's secret parameters.
const PARAMETERS: [&str; 6] = ["token", "secret", "password", "signature", "apikey", "api_key"];

/// The length of the start of `text` whose bytes all pass.
pub(super) fn run_of(text: &[u8], passes: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|byte| !passes(*byte)).unwrap_or(text.len())
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn ends_url(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'"' | b'\'')
}

fn may_start_token(text: &[u8]) -> bool {
    let prefixes_with = |byte: &u8, place: usize| IN_PREFIXES[usize::from(*byte)][place];
    matches!(text, [a, b, c, ..] if prefixes_with(a, 0) & prefixes_with(b, 1) & prefixes_with(c, 2) != 0)
}

/// A quick test that nearly every message fails, and every text with any of the [`shapes`] passes.
pub(super) fn may_hold_shape(text: &str) -> bool {
    // A URL's password ends with the one sign, and its parameters hold the other.
    let (mut found, mut after_one, mut after_two) = (0, 0, 0);
    for byte in text.bytes() {
        let [first, second, third] = IN_PREFIXES[usize::from(byte)];
        found |= after_two & third | u32::from(matches!(byte, b'@' | b'='));
        (after_one, after_two) = (first, after_one & second);
    }
    found != 0
}

/// The tokens with a well-known start, and the passwords and secret parameters of URLs, in order.
pub(super) fn shapes(text: &str) -> Vec<Span> {
    let (bytes, mut at, mut found) = (text.as_bytes(), 0, Vec::new());
    while at < bytes.len() {
        let rest = &bytes[at..];
        let secret = match rest[0] {
            b':' => url_password(rest),
            b'?' | b'&' | b';' => url_parameter(rest),
            _ if may_start_token(rest) => token(rest),
            _ => None,
        };
        match secret {
            Some(span) => {
                found.push(at + span.start..at + span.end);
                at += span.end;
            }
            None => at += run_of(rest, is_word).max(1),
        }
    }
    found
}

fn token(text: &[u8]) -> Option<Span> {
    let (prefix, fewest, others) =
        PREFIXES.iter().find(|(prefix, ..)| text.starts_with(prefix.as_bytes()))?;
    let body = run_of(&text[prefix.len()..], |byte| {
        byte.is_ascii_alphanumeric() || others.as_bytes().contains(&byte)
    });
    (body >= *fewest).then_some(0..prefix.len() + body)
}

fn url_password(text: &[u8]) -> Option<Span> {
    let rest = text.strip_prefix(b"://")?;
    let authority = &rest[..run_of(rest, |byte| byte != b'/' && !byte.is_ascii_whitespace())];
    let colon = authority.iter().position(|byte| matches!(byte, b':' | b'@'))?;
    let end = authority.iter().rposition(|byte| *byte == b'@')?;
    (authority[colon] == b':' && end > colon + 1).then_some(3 + colon + 1..3 + end)
}

fn url_parameter(text: &[u8]) -> Option<Span> {
    let name = &text[1..1 + run_of(&text[1..], is_word)];
    let value = text[1 + name.len()..].strip_prefix(b"=")?;
    let name = name.to_ascii_lowercase();
    if name != b"sig" && !PARAMETERS.iter().any(|ending| name.ends_with(ending.as_bytes())) {
        return None;
    }
    let (start, length) =
        (name.len() + 2, run_of(value, |byte| !matches!(byte, b'&' | b';') && !ends_url(byte)));
    (length > 0).then_some(start..start + length)
}

/// The text with `replacement` in place of all that has the look of a secret.
pub fn replace_shapes(text: &str, replacement: &str) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for span in shapes(text) {
        out.extend([&text[copied..span.start], replacement]);
        copied = span.end;
    }
    out + &text[copied..]
}
