//! Bounds on input, far above real use, so that a bad file is refused before it exhausts the machine.

/// The largest file that is read, in bytes.
pub const FILE_BYTES: usize = 16 << 20;

/// The most levels of maps and lists. It bounds every recursion over a config.
pub const DEPTH: usize = 100;

/// The most values in one config, counting a shared or aliased part each time it appears.
pub const VALUES: usize = 2_000_000;

/// The most bytes of keys and text in one config, counted like [`VALUES`].
pub const TEXT_BYTES: usize = 64 << 20;

/// The longest override, in bytes.
pub const OVERRIDE_BYTES: usize = 1 << 20;

/// Counts what a reader has produced, against [`VALUES`] and [`TEXT_BYTES`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    /// Values so far.
    pub values: usize,
    /// Bytes of keys and text so far.
    pub text_bytes: usize,
}

impl Size {
    /// Adds to the counts, and says which limit that passes, if any.
    #[inline]
    pub fn add(&mut self, values: usize, text_bytes: usize) -> Result<(), String> {
        self.values += values;
        self.text_bytes += text_bytes;
        if self.values > VALUES || self.text_bytes > TEXT_BYTES { Err(self.excess()) } else { Ok(()) }
    }

    #[cold]
    fn excess(&self) -> String {
        if self.values > VALUES {
            format!("the config expands to more than {VALUES} values, which is the limit")
        } else {
            format!("the config expands to more than {} MiB of text, which is the limit", TEXT_BYTES >> 20)
        }
    }
}

/// The cause given for passing [`DEPTH`].
pub fn too_deep() -> String {
    format!("maps and lists are nested more than {DEPTH} levels deep, which is the limit")
}

/// The cause given for passing [`FILE_BYTES`].
pub fn too_large() -> String {
    format!("the file is larger than {} MiB, which is the limit", FILE_BYTES >> 20)
}

/// The longest shell script that is read, in bytes.
pub const SCRIPT_BYTES: usize = 2 << 20;

/// The most levels of blocks, substitutions and brackets that a script may write inside each other.
pub const SCRIPT_NESTING: usize = 64;

/// The most levels of blocks, function calls, sourced files and nested shells that are followed at once.
pub const SCRIPT_DEPTH: usize = 200;

/// The most rounds of one loop.
pub const SCRIPT_ROUNDS: usize = 10_000;

/// The most words that one brace expansion or `seq` gives.
pub const SCRIPT_WORDS: usize = 100_000;

/// The longest value that a script may build, in bytes.
pub const SCRIPT_VALUE_BYTES: usize = 1 << 20;

/// The longest arithmetic expression, test or pattern, in bytes.
pub const SCRIPT_EXPRESSION_BYTES: usize = 2_000;

/// The most work on one script. A command, a word and 64 bytes of text each count about one step.
pub const SCRIPT_STEPS: usize = 1_000_000;
