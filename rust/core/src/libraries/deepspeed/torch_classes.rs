//! The classes of `torch.optim`, and their parameters, that only some releases of torch have.

use std::sync::LazyLock;

use super::{Settings, keys};
use crate::read::{Reader, parse};
use crate::schema::{Class, ClassFamily, KeyId, Version};
use crate::value::Value;

/// By `Class` or `Class.parameter`. The data is compiled in and a test loads it, so the panic cannot fire for a user.
static SPANS: LazyLock<Vec<(String, TorchSpan)>> = LazyLock::new(|| {
    let file = parse(include_str!("../../../data/torch/optim.json"), Reader::StrictJson);
    let file = file.expect("torch's classes are JSON").config;
    let names = file.get("keys").and_then(Value::as_map).into_iter().flatten();
    let spans = names.filter_map(|(name, spans)| {
        let spans = spans.as_list()?;
        let bound = |span: &Value, end| Version::parse(span.child(end)?.as_text()?);
        let (since, before) = (bound(spans.first()?, "since"), bound(spans.last()?, "before"));
        since.or(before).map(|_| (name.as_str().to_owned(), TorchSpan { since, before }))
    });
    spans.collect()
});

/// The releases of torch that have a class or a parameter.
#[derive(Clone, Copy, Debug)]
pub struct TorchSpan {
    pub since: Option<Version>,
    pub before: Option<Version>,
}

impl TorchSpan {
    /// `None` if the class is not torch's, or if all releases of torch agree on it.
    pub fn of_class(class: &Class) -> Option<Self> {
        Self::find(class, |rest| rest.is_empty())
    }

    /// As [`TorchSpan::of_class`]. A parameter that came with its class has no span of its own.
    #[inline]
    pub fn of_parameter(class: &Class, name: &str) -> Option<Self> {
        let first = || Self::of_class(class).and_then(|span| span.since);
        Self::find(class, |rest| rest.strip_prefix('.') == Some(name))
            .filter(|span| span.before.is_some() || span.since != first())
    }

    fn find(class: &Class, is_rest: impl Fn(&str) -> bool) -> Option<Self> {
        if !matches!(class.family, ClassFamily::TorchOptimizer | ClassFamily::TorchScheduler) {
            return None;
        }
        let found = SPANS.iter().find(|(name, _)| name.strip_prefix(class.name).is_some_and(&is_rest));
        found.map(|(_, span)| *span)
    }

    /// Whether it holds a release, or the newest if none is known.
    pub fn holds(self, torch: Option<Version>) -> bool {
        let is_since = |first| torch.is_none_or(|torch| torch >= first);
        self.since.is_none_or(is_since) && !self.before.is_some_and(is_since)
    }

    /// The releases in words, for one that it does not hold.
    pub fn in_words(self, torch: Option<Version>) -> String {
        match (self.since, self.before, torch) {
            (Some(first), _, Some(torch)) if torch < first => {
                format!("from torch {first} on, not in {torch}")
            }
            (_, Some(last), _) => format!("before torch {last}"),
            _ => "in other releases of torch".to_owned(),
        }
    }
}

impl Settings {
    /// Whether the config names a class or a parameter that only some releases of torch have.
    pub fn depends_on_torch(&self) -> bool {
        let varies = |class: Option<&Class>, section: KeyId| {
            class.is_some_and(|class| {
                let mut written = self.written(section).and_then(Value::as_map).into_iter().flatten();
                TorchSpan::of_class(class).is_some()
                    || written.any(|(name, _)| TorchSpan::of_parameter(class, name.as_str()).is_some())
            })
        };
        varies(self.optimizer().and_then(|optimizer| optimizer.class), keys::OPTIMIZER_PARAMS)
            || varies(self.scheduler(), keys::SCHEDULER_PARAMS)
    }
}
