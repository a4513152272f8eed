//! The bytes that Python's `json.dumps` writes with its default arguments.

/// Collects those bytes as a caller walks its own tree, so that no copy of the tree is needed.
#[derive(Debug)]
pub struct Dumps(Vec<u8>);

impl Default for Dumps {
    fn default() -> Self {
        Self(Vec::with_capacity(2048))
    }
}

fn is_plain(byte: u8) -> bool {
    (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\')
}

/// Keys are too short for the compiler's own vector loop, so they are tested in blocks that may overlap.
#[inline]
fn are_plain(bytes: &[u8]) -> bool {
    let block = |block: &[u8; 8]| {
        const ONES: u64 = u64::MAX / 255;
        let word = u64::from_ne_bytes(*block);
        // Each term sets the top bit of a byte that is below a space, above `~`, a quote or a backslash.
        let equal = |byte: u8| (word ^ (ONES * u64::from(byte))).wrapping_sub(ONES);
        (word | word.wrapping_sub(ONES * 0x20) | word.wrapping_add(ONES) | equal(b'"') | equal(b'\\'))
            & (ONES << 7)
            == 0
    };
    match bytes.last_chunk() {
        Some(last) => bytes.as_chunks().0.iter().all(block) && block(last),
        None => bytes.iter().copied().all(is_plain),
    }
}

impl Dumps {
    /// All that has been written.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Writes punctuation, `null`, or the digits of an integer too large for [`integer`](Self::integer).
    #[inline]
    pub fn verbatim(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    /// Writes a boolean.
    #[inline]
    pub fn boolean(&mut self, value: bool) {
        self.verbatim(if value { "true" } else { "false" });
    }

    /// Writes an integer.
    #[inline]
    pub fn integer(&mut self, value: i64) {
        self.verbatim(itoa::Buffer::new().format(value));
    }

    /// Writes a float as Python's `repr` does, and NaN and the infinities by their JavaScript names.
    pub fn float(&mut self, value: f64) {
        if value.is_nan() {
            return self.verbatim("NaN");
        }
        if value.is_sign_negative() {
            self.0.push(b'-');
        }
        if value.is_infinite() {
            return self.verbatim("Infinity");
        }
        // zmij picks the digits that Python picks, ties included, which the standard library does not.
        let mut buffer = zmij::Buffer::new();
        let shortest = buffer.format_finite(value.abs());
        // The layouts differ in two ways: Python's exponents start below 1e-4, and have two digits.
        if let Some(digits) = shortest.strip_prefix("0.0000") {
            let (first, rest) = digits.split_at(1);
            self.verbatim(first);
            self.verbatim(if rest.is_empty() { "" } else { "." });
            self.verbatim(rest);
            self.verbatim("e-05");
        } else if let [mantissa @ .., b'e', b'-', digit] = shortest.as_bytes() {
            self.0.extend_from_slice(mantissa);
            self.0.extend_from_slice(&[b'e', b'-', b'0', *digit]);
        } else {
            self.verbatim(shortest);
        }
    }

    /// Writes quoted text.
    #[inline]
    pub fn text(&mut self, text: &str) {
        if !are_plain(text.as_bytes()) {
            return self.utf16(text.encode_utf16());
        }
        self.0.reserve(text.len() + 2);
        self.0.push(b'"');
        self.verbatim(text);
        self.0.push(b'"');
    }

    /// Writes quoted text from UTF-16 code units, which unlike `str` can hold a lone surrogate.
    pub fn utf16(&mut self, units: impl Iterator<Item = u16>) {
        self.0.push(b'"');
        for unit in units {
            match unit.to_be_bytes() {
                [0, byte] if is_plain(byte) => self.0.push(byte),
                [0, byte @ (b'"' | b'\\')] => self.0.extend([b'\\', byte]),
                [0, b'\n'] => self.verbatim("\\n"),
                [0, b'\r'] => self.verbatim("\\r"),
                [0, b'\t'] => self.verbatim("\\t"),
                [0, 0x08] => self.verbatim("\\b"),
                [0, 0x0c] => self.verbatim("\\f"),
                _ => self.verbatim(&format!("\\u{unit:04x}")),
            }
        }
        self.0.push(b'"');
    }
}

#[cfg(test)]
mod tests {
    use super::Dumps;

    #[test]
    fn a_block_is_plain_exactly_when_its_bytes_are() {
        for (byte, at, filler) in (0..=255)
            .flat_map(|byte| (0..19).flat_map(move |at| [b' ', b'~'].map(|filler| (byte, at, filler))))
        {
            let mut bytes = [filler; 19];
            bytes[at] = byte;
            assert_eq!(super::are_plain(&bytes), super::is_plain(byte), "{byte} at {at}");
        }
    }

    #[test]
    fn floats_are_laid_out_as_python_does() {
        let cases = [
            (-0.0, "-0.0"),
            (1e4, "10000.0"),
            (1e15, "1000000000000000.0"),
            (1e16, "1e+16"),
            (1e-4, "0.0001"),
            (1e-5, "1e-05"),
            (2.5e-5, "2.5e-05"),
            (1e-8, "1e-08"),
            (1.5e-300, "1.5e-300"),
            (1.0 / 33_554_432.0, "2.9802322387695312e-08"),
            (f64::NEG_INFINITY, "-Infinity"),
        ];
        for (value, expected) in cases {
            let mut dumps = Dumps::default();
            dumps.float(value);
            assert_eq!(String::from_utf8_lossy(dumps.bytes()), expected);
        }
    }
}
