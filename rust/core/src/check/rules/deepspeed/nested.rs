//! Values deep inside a section that DeepSpeed hands on whole, where the schema knows only some of the keys.

use super::prelude::*;
use crate::finding::Subject;

/// A place in the config, which may be empty.
pub struct Nested<'a> {
    settings: &'a Settings,
    key: Option<&'static Key>,
    pub value: Option<&'a Value>,
    origin: Origin,
}

impl<'a> Nested<'a> {
    pub fn at(settings: &'a Settings, id: KeyId) -> Self {
        let key = Some(settings.schema.key(id));
        Self { settings, key, value: settings.written(id), origin: settings.origin(id) }
    }

    pub fn child(&self, name: &str) -> Self {
        // A sweep changes a known key in place, so the section around it may hold an older value.
        match self.key.and_then(|key| key.child(name)) {
            Some((id, _)) => Self::at(self.settings, id),
            None => Self {
                settings: self.settings,
                key: None,
                value: self.value.and_then(|value| value.child(name)),
                origin: self.origin.child(name),
            },
        }
    }

    /// Each entry of a section, or each item of a list.
    pub fn children(&self) -> Vec<Self> {
        match self.value {
            Some(Value::Map(map)) => map.iter().map(|(name, _)| self.child(name)).collect(),
            Some(Value::List(items)) => {
                (0..items.len()).map(|index| self.child(&index.to_string())).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn is_on(&self) -> bool {
        self.value.is_some_and(Value::is_truthy)
    }

    pub fn text(&self) -> Option<&'a str> {
        self.value?.as_text()
    }

    pub fn number(&self) -> Option<f64> {
        self.value?.as_number()
    }

    pub fn about(&self, wording: impl FnOnce(Subject) -> String) -> Finding {
        Finding::about(self.origin.clone(), wording)
    }

    /// Reports each of these names that the section lacks, and tells whether it has them all.
    pub fn require(&self, names: &[&str], severity: Severity, out: &mut Findings) -> bool {
        let missing =
            Vec::from_iter(names.iter().map(|name| self.child(name)).filter(|key| key.value.is_none()));
        for absent in &missing {
            out.add(severity, || {
                absent.about(|key| format!("{key} is missing, and DeepSpeed needs it in this section"))
            });
        }
        missing.is_empty()
    }

    /// Reports a value that is set to none of these.
    pub fn choose_among(&self, choices: &[&str], severity: Severity, out: &mut Findings) {
        let Some(value) = self.value.filter(|_| !self.text().is_some_and(|text| choices.contains(&text)))
        else {
            return;
        };
        out.add(severity, || {
            let all = listing(choices.iter().map(|choice| Value::from(*choice)), "or");
            let finding = self.about(|key| format!("{key} must be {all}, not {value}"));
            match self.text().and_then(|text| closest(text, choices.iter().copied())) {
                Some(near) => finding.choose(near),
                None => finding,
            }
        });
    }
}
