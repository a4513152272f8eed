//! A config under construction, which remembers the option behind each key.

use crate::error::{Error, Result};
use crate::path::KeyPath;
use crate::value::{Map, Value};

#[derive(Default)]
pub(super) struct Draft {
    config: Map,
    origins: Vec<(KeyPath, String)>,
}

impl Draft {
    /// Writes a key that `keyword` asks for.
    pub fn set(&mut self, keyword: &str, dotted: &str, value: impl Into<Value>) -> Result<()> {
        self.put(keyword.to_owned(), dotted.into(), value.into())
    }

    /// Writes the entries of an option that holds DeepSpeed's own keys into `section`.
    pub fn extend(&mut self, keyword: &str, section: &str, entries: &Map) -> Result<()> {
        let section = KeyPath::dotted(section);
        entries.iter().try_for_each(|(key, value)| {
            // Counts are written as 5e8, but DeepSpeed uses some of them where only an integer will do.
            let value = value.as_whole().map_or_else(|| value.clone(), Value::Int);
            self.put(format!("{keyword}.{key}"), section.child(key.clone()), value)
        })
    }

    /// Merges the overrides, which then answer for the keys they hold.
    pub fn lay_over(&mut self, overrides: &Map) {
        self.config = self.config.merge(overrides);
        self.origins.retain(|(path, _)| overrides.find(path.steps()).is_none());
    }

    pub fn finish(self) -> Result<Map> {
        Ok(self.config)
    }

    fn put(&mut self, keyword: String, path: KeyPath, value: Value) -> Result<()> {
        self.config = self.config.set(&path, value)?;
        self.origins.retain(|(earlier, _)| *earlier != path);
        self.origins.push((path, keyword));
        Ok(())
    }
}

/// Refuses an entry of a section-like option that has an option of its own. `owners` pairs key and option.
pub(super) fn refuse_owned(keyword: &str, entries: &Map, owners: &[(&str, &str)]) -> Result<()> {
    match owners.iter().find(|(key, _)| entries.get(key).is_some()) {
        Some((key, owner)) => Err(Error::config(format!("{keyword}.{key}"), format!("set it with {owner}"))),
        None => Ok(()),
    }
}
