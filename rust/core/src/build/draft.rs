//! A config under construction, which remembers the option behind each key so that it can be blamed.

use crate::error::{Error, Fault, Result};
use crate::finding::{Finding, Severity};
use crate::libraries::accelerate::{ACCELERATE, Launcher};
use crate::libraries::deepspeed::Settings;
use crate::libraries::deepspeed::effective::{NoEffect, why_no_effect};
use crate::path::KeyPath;
use crate::schema::KeyId;
use crate::text::listing;
use crate::value::{Map, Value};

#[derive(Default)]
pub(super) struct ConfigDraft {
    pub config: Map,
    origins: Vec<(KeyPath, String)>,
    overrides: Map,
}

impl ConfigDraft {
    /// Writes a key that `keyword` asks for.
    pub fn set(&mut self, keyword: &str, dotted: &str, value: impl Into<Value>) -> Result<()> {
        self.put(keyword.to_owned(), dotted.into(), value.into())
    }

    /// Writes the keys that `config` has, in the order of a table that pairs each keyword with its dotted key.
    pub fn copy<'a>(
        &mut self,
        config: &Map,
        table: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<()> {
        table.into_iter().try_for_each(|(keyword, key)| {
            config.at(key).map_or(Ok(()), |value| self.set(keyword, key, value.clone()))
        })
    }

    /// Writes an argument of `accelerate launch` where its file has it.
    pub fn set_argument(&mut self, keyword: &str, id: KeyId, value: impl Into<Value>) -> Result<()> {
        self.put(keyword.to_owned(), Launcher::usual_path(ACCELERATE.newest().schema.key(id)), value.into())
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
    pub fn lay_over(&mut self, overrides: Map) {
        self.config = self.config.merge(&overrides);
        let merged = &self.config;
        self.origins.retain(|(path, _)| {
            overrides.find(path.steps()).is_none() && merged.find(path.steps()).is_some()
        });
        self.overrides = overrides;
    }

    /// Refuses the gravest finding that is more than a note.
    pub fn refuse_findings<'a>(&self, findings: impl IntoIterator<Item = &'a Finding>) -> Result<()> {
        let grave = findings.into_iter().filter(|finding| finding.severity > Severity::Note);
        let Some(finding) = grave.min_by_key(|finding| std::cmp::Reverse(finding.severity)) else {
            return Ok(());
        };
        let (key, path) = (self.blame(finding.path()), finding.path().to_string());
        // The message names the config's key, so only the part of the keyword before that is left to say.
        let heading = match key.strip_suffix(&format!(".{path}")) {
            Some(keyword) => Some(keyword.to_owned()),
            None => (key == path && finding.message.starts_with(&path)).then(String::new),
        };
        let cause = format!("{} [{}]", finding.message, finding.rule);
        Err(Error::Config(Box::new(Fault { key, heading, cause, ..Fault::default() })))
    }

    /// Refuses an option whose key is deprecated or will not be read. `check` lets most of those pass.
    pub fn refuse_idle_keys(&self, settings: &Settings) -> Result<()> {
        for (path, keyword) in &self.origins {
            let Some(key) = settings.schema.find(&path.to_string()) else { continue };
            if key.deprecated {
                return Err(Error::config(
                    keyword,
                    format!("DeepSpeed {} has deprecated it", settings.schema.version),
                ));
            }
            let when = match why_no_effect(settings, key) {
                None => continue,
                Some(NoEffect::Unused) => "in DeepSpeed, which accepts the key but never reads it".to_owned(),
                Some(NoEffect::Overwritten) => format!("under {}, which overwrites it", settings.host()),
                Some(NoEffect::Stage(stage)) => {
                    let stages = key.effect.stage_numbers();
                    format!("at stage {stage}; it needs stage {}", listing(stages, "or"))
                }
                Some(NoEffect::SwitchedOff(switch)) => format!("while {} is off", settings.path(switch)),
                Some(NoEffect::NotNvme(device)) => format!("unless {} is \"nvme\"", settings.path(device)),
            };
            return Err(Error::config(keyword, format!("has no effect {when}")));
        }
        Ok(())
    }

    /// The option behind a key. For a key that is absent, it is the option that started its section.
    fn blame(&self, path: &KeyPath) -> String {
        let mut place = path.clone();
        while place != KeyPath::root() {
            let is_near = |written: &KeyPath| written.starts_with(&place) || path.starts_with(written);
            if let Some((_, keyword)) = self.origins.iter().find(|(written, _)| is_near(written)) {
                return keyword.clone();
            }
            if self.overrides.find(place.steps()).is_some() {
                return format!("overrides.{path}");
            }
            place.pop();
        }
        path.to_string()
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
