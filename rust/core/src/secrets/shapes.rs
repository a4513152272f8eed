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
/// The bits of [`MISMATCHES`] for one of three places: one for each prefix, and a last one for the signs of a URL.
const PLACE: usize = PREFIXES.len() + 1;
/// For each byte, a bit for each prefix that does not have it first, and the same for the second and third place.
const MISMATCHES: [u64; 256] = {
    let prefixes = (1 << PREFIXES.len()) - 1;
    let url_sign = 1 << (3 * PLACE - 1);
    let (mut table, mut at) = ([prefixes | prefixes << PLACE | prefixes << (2 * PLACE) | url_sign; 256], 0);
    while at < 3 * PREFIXES.len() {
        table[PREFIXES[at / 3].0.as_bytes()[at % 3] as usize] &= !(1 << (at % 3 * PLACE + at / 3));
        at += 1;
    }
    // A URL's password ends with the one sign, and its parameters hold the other. Any two bytes may come before.
    table[b'@' as usize] &= !url_sign;
    table[b'=' as usize] &= !url_sign;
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

/// A quick test that nearly every message fails, and every text with any of the [`shapes`] passes.
///
/// It is the shift-or search, for the first three bytes of all prefixes at once.
pub(super) fn may_hold_shape(text: &[u8]) -> bool {
    let (mut state, mut always) = (u64::MAX, u64::MAX);
    for byte in text {
        state = state << PLACE | MISMATCHES[usize::from(*byte)];
        always &= state;
    }
    !always >> (2 * PLACE) & ((1 << PLACE) - 1) != 0
}

/// The tokens with a well-known start, and the passwords and secret parameters of URLs, in order.
pub(super) fn shapes(text: &str) -> Vec<Span> {
    let (bytes, mut at, mut found) = (text.as_bytes(), 0, Vec::new());
    while at < bytes.len() {
        let rest = &bytes[at..];
        let secret = match rest[0] {
            b':' => url_password(rest),
            b'?' | b'&' | b';' => url_parameter(rest),
            _ if rest.first_chunk::<3>().is_some_and(|start| may_hold_shape(start)) => token(rest),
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

#[cfg(test)]
mod tests {
    use super::{PREFIXES, may_hold_shape, shapes};

    #[test]
    fn the_quick_test_passes_every_shape_and_no_plain_message() {
        let tokens = PREFIXES.map(|(prefix, fewest, _)| format!("{prefix}{}", "x".repeat(fewest)));
        for secret in tokens.iter().map(String::as_str).chain(["://me:word@", "?sig=1"]) {
            for text in [secret.to_owned(), format!("the value {secret} is refused")] {
                assert_eq!((shapes(&text).len(), may_hold_shape(text.as_bytes())), (1, true), "{text}");
            }
        }
        assert!(!may_hold_shape(b"zero_optimization.allgather_bucket_size has no effect at ZeRO stage 3"));
    }
}
