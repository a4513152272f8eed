//! Content ids. docs/configs.md states the scheme, which never changes.

use sha2::{Digest as _, Sha256};

use crate::value::{Map, Pair, Value, whole};

/// The first 128 bits of a SHA-256 hash.
pub type Digest = [u8; 16];

/// The id of a config's content, as 32 hex digits. Key order and number spelling do not count.
pub fn fingerprint(config: &Map) -> String {
    base16ct::lower::encode_string(&digest_of(config))
}

/// The bytes that [`fingerprint`] spells.
pub fn digest_of(config: &Map) -> Digest {
    let mut bytes = Vec::with_capacity(2048);
    encode_map(config, &mut bytes);
    digest(&bytes)
}

/// Hashes bytes.
pub fn digest(bytes: &[u8]) -> Digest {
    let full = Sha256::digest(bytes);
    std::array::from_fn(|at| full[at])
}

/// Appends the canonical bytes of a value. Two values have the same bytes exactly when they are equal.
pub fn encode(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.push(b'n'),
        Value::Bool(flag) => out.push(if *flag { b't' } else { b'f' }),
        Value::Int(number) => tagged(b'i', &number.to_le_bytes(), out),
        Value::Float(number) => match whole(*number) {
            Some(number) => tagged(b'i', &number.to_le_bytes(), out),
            None => tagged(b'd', &number.to_le_bytes(), out),
        },
        Value::Text(text) => encode_text(text, out),
        Value::List(items) => {
            counted(b'l', items.len(), out);
            items.iter().for_each(|item| encode(item, out));
        }
        Value::Map(map) => encode_map(map, out),
    }
}

/// Appends the canonical bytes of text.
pub fn encode_text(text: &str, out: &mut Vec<u8>) {
    counted(b's', text.len(), out);
    out.extend_from_slice(text.as_bytes());
}

/// Appends the start of a map's canonical bytes. Its keys and values follow in turn, sorted by key.
pub fn encode_map_start(len: usize, out: &mut Vec<u8>) {
    counted(b'm', len, out);
}

fn encode_map(map: &Map, out: &mut Vec<u8>) {
    encode_map_start(map.len(), out);
    let mut entries: Vec<(&str, &Value)> =
        map.iter().map(|(key, value): &Pair| (key.as_str(), value)).collect();
    // Most keys differ in their first byte, which spares the call to memcmp.
    entries.sort_unstable_by(|(a, _), (b, _)| a.bytes().next().cmp(&b.bytes().next()).then_with(|| a.cmp(b)));
    for (key, value) in entries {
        encode_text(key, out);
        encode(value, out);
    }
}

fn counted(tag: u8, count: usize, out: &mut Vec<u8>) {
    tagged(tag, &(count as u32).to_le_bytes(), out);
}

#[inline]
fn tagged(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(bytes);
}
