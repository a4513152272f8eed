//! The way from a Python object down to a value that is refused.

use pyo3::prelude::*;
use trainconf::path::KeyPath;
use trainconf::value::Text;

/// The containers and keys that a refusal has passed on its way up, innermost first.
#[derive(Default)]
pub struct Trail(Vec<(usize, Text)>);

impl Trail {
    pub fn pass(&mut self, container: &Bound<'_, PyAny>, key: impl Into<Text>) {
        self.0.push((container.as_ptr().addr(), key.into()));
    }

    /// The path of the refused value, within an object of this name.
    pub fn path(&self, name: &str) -> KeyPath {
        self.path_of_length(name, self.0.len())
    }

    /// The path at which a container first comes again, if one does.
    pub fn cycle(&self, name: &str) -> Option<KeyPath> {
        let containers: Vec<_> = self.0.iter().rev().map(|(container, _)| container).collect();
        let length = (0..containers.len()).find(|at| containers[..*at].contains(&containers[*at]))?;
        Some(self.path_of_length(name, length))
    }

    fn path_of_length(&self, name: &str, length: usize) -> KeyPath {
        let keys = self.0.iter().rev().take(length).map(|(_, key)| key);
        KeyPath::dotted(name).steps().iter().chain(keys).cloned().collect()
    }
}
