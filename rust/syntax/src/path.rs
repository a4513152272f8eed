//! The address of a value inside a config.

use std::fmt;

use smol_str::SmolStr;

/// Keys from the top of a config down to a value. A list item is addressed by its index in digits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KeyPath(Vec<SmolStr>);

impl KeyPath {
    /// The path of the config itself.
    pub fn root() -> Self {
        Self::default()
    }

    /// Splits dotted text. Empty text is the root.
    pub fn dotted(text: &str) -> Self {
        if text.is_empty() { Self::root() } else { text.split(['.']).collect() }
    }

    /// The keys, outermost first.
    pub fn steps(&self) -> &[SmolStr] {
        &self.0
    }

    /// The path one key further down.
    pub fn child(&self, key: impl Into<SmolStr>) -> Self {
        Self(self.0.iter().cloned().chain([key.into()]).collect())
    }

    /// The path of the enclosing section. The root is its own parent.
    pub fn parent(&self) -> Self {
        Self(self.steps_above().to_vec())
    }

    /// The keys of [`KeyPath::parent`].
    pub fn steps_above(&self) -> &[SmolStr] {
        &self.0[..self.0.len().saturating_sub(1)]
    }

    /// The innermost key, or empty text at the root.
    pub fn name(&self) -> &str {
        self.0.last().map_or("", SmolStr::as_str)
    }

    /// Whether this is `other` or lies inside it.
    pub fn starts_with(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    /// Goes one key down.
    pub fn push(&mut self, key: impl Into<SmolStr>) {
        self.0.push(key.into());
    }

    /// Goes one key up.
    pub fn pop(&mut self) {
        self.0.pop();
    }
}

impl<T: Into<SmolStr>> FromIterator<T> for KeyPath {
    fn from_iter<I: IntoIterator<Item = T>>(steps: I) -> Self {
        Self(steps.into_iter().map(Into::into).collect())
    }
}

impl From<&str> for KeyPath {
    fn from(text: &str) -> Self {
        Self::dotted(text)
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, step) in self.0.iter().enumerate() {
            if index > 0 {
                f.write_str(".")?;
            }
            f.write_str(step)?;
        }
        Ok(())
    }
}
