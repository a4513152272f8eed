//! The arguments of the Trainer, as far as they are known.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{changes, keys};
use crate::finding::{Holder, Origin};
use crate::schema::{Context, KeyId, Schema, Settings, Version};
use crate::value::{Map, Value};

/// Where the arguments were found, which decides what an absent or unknown name means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentsFrom {
    /// The caller named some. The rest are unknown.
    Caller,
    /// They are flags of a program, which may have flags and defaults of its own.
    Flags,
}

impl Context for ArgumentsFrom {}

pub type Arguments = Settings<ArgumentsFrom>;

/// The known values of the arguments in [`keys`]. Unlike [`Arguments`], it can be shared between threads.
#[derive(Clone, Debug, Default)]
pub struct TrainerValues {
    known: Vec<(KeyId, Value, Origin)>,
    /// The release of Transformers. Without one, the newest.
    release: Option<Version>,
    marks: Option<Arc<Marks>>,
}

/// For a sweep: the mark of each argument, by its id, and those that have been read. See `schema/reads.rs`.
#[derive(Debug)]
struct Marks {
    by_id: Vec<u64>,
    /// Only one thread uses it. It is atomic so that values without marks can be shared.
    read: AtomicU64,
}

/// Whether nobody wrote the value.
pub fn is_default(origin: &Origin) -> bool {
    matches!(origin.holder, Holder::Library(_))
}

impl Arguments {
    /// Binds the arguments that a caller gives. A null stands for a value that is not known.
    pub fn of_caller(schema: &'static Schema, given: &Map) -> Self {
        let mut arguments = Self::empty(schema, ArgumentsFrom::Caller, Holder::Caller);
        for (name, value) in given {
            let origin = Origin::caller("training_arguments").child(name.clone());
            match schema.key(keys::ROOT).child(name) {
                Some(_) if value.is_null() => {}
                Some((id, _)) => arguments.set(id, value, origin),
                None => arguments.set_unknown_key(keys::ROOT, name.clone(), value.clone(), origin),
            }
        }
        arguments
    }

    /// An argument's value, written or by default, if it is known. One that the release does not have is null.
    pub fn value(&self, name: &str) -> Option<&Value> {
        match self.schema.find(name) {
            Some(key) => self.get(key.id).filter(|_| self.has(key.id)),
            None => Some(&Value::Null),
        }
    }

    /// An argument's value, if it is known and somebody wrote it.
    pub fn given(&self, name: &str) -> Option<&Value> {
        self.value(name).filter(|value| !value.is_null() && !is_default(&self.origin_named(name)))
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.value(name).is_some_and(Value::is_truthy)
    }

    pub fn origin_named(&self, name: &str) -> Origin {
        self.origin(self.schema.find(name).map_or(keys::ROOT, |key| key.id))
    }

    /// The name under which the strategy of evaluation counts. While a release has both, the older one wins.
    pub fn eval_strategy_name(&self) -> &'static str {
        let older = self.schema.find("evaluation_strategy");
        let counts = older
            .is_some_and(|key| self.has(key.id) && self.get(key.id).is_none_or(|value| !value.is_null()));
        if counts || self.schema.find("eval_strategy").is_none() {
            "evaluation_strategy"
        } else {
            "eval_strategy"
        }
    }

    pub fn eval_strategy(&self) -> Option<&str> {
        self.value(self.eval_strategy_name())?.as_text()
    }

    /// The name under which checkpointing counts. While a release has both, the newer one wins.
    pub fn checkpointing_name(&self) -> &'static str {
        let is_set = |name| self.value(name).is_some_and(|value| !value.is_null());
        let newer_counts =
            self.given("activation_checkpointing").is_some() || !is_set("gradient_checkpointing");
        if newer_counts { "activation_checkpointing" } else { "gradient_checkpointing" }
    }

    /// Whether the release refuses `auto_find_batch_size` under FSDP and at every ZeRO stage.
    pub fn refuses_batch_search_when_sharded(&self) -> bool {
        self.since(changes::SHARDED_RUNS_CHECKED) && !self.since(changes::BATCH_SEARCH_BELOW_STAGE_3)
    }

    pub fn source(&self) -> ArgumentsFrom {
        *self.fixed_context()
    }

    pub fn values(&self) -> TrainerValues {
        let named = self.entries().iter().filter(|entry| entry.key.id.index() < keys::NAMED.len());
        let ids = named.map(|entry| entry.key.id);
        let known = ids.filter_map(|id| Some((id, self.usable(id)?.clone(), self.origin(id))));
        TrainerValues { known: known.collect(), release: Some(self.schema.version), marks: None }
    }

    /// A subclass of the Trainer may have further choices, so one that is not listed still counts.
    fn usable(&self, id: KeyId) -> Option<&Value> {
        let is_choice = |value: &&Value| !self.schema.key(id).choices.is_empty() && value.as_text().is_some();
        self.get(id).or_else(|| self.written(id).filter(is_choice))
    }
}

impl TrainerValues {
    /// Whether the release is this one or a later one.
    pub fn since(&self, first: Version) -> bool {
        self.release.is_none_or(|release| release >= first)
    }

    /// Whether the Trainer checkpoints, if either name of that argument is given. The newer name wins.
    pub fn checkpointing(&self) -> Option<bool> {
        let names = [keys::ACTIVATION_CHECKPOINTING, keys::GRADIENT_CHECKPOINTING];
        names.into_iter().find_map(|id| self.get(id)?.0.as_bool())
    }

    pub fn get(&self, id: KeyId) -> Option<(&Value, &Origin)> {
        if let Some(marks) = &self.marks {
            marks.read.store(marks.read.load(Relaxed) | marks.by_id[id.index()], Relaxed);
        }
        self.known.iter().find(|(other, ..)| *other == id).map(|(_, value, origin)| (value, origin))
    }

    /// Takes one argument anew, after its value has been replaced.
    pub fn follow(&mut self, arguments: &Arguments, id: KeyId) {
        let at = self.known.iter().position(|(other, ..)| *other == id);
        match (at, arguments.usable(id).filter(|_| id.index() < keys::NAMED.len())) {
            (Some(at), Some(value)) => self.known[at].1 = value.clone(),
            (Some(at), None) => drop(self.known.remove(at)),
            (None, Some(value)) => self.known.push((id, value.clone(), arguments.origin(id))),
            (None, None) => {}
        }
    }

    /// Marks arguments, so that reading them shows in [`TrainerValues::take_marks_read`].
    pub fn mark(&mut self, marked: &[(KeyId, u64)]) {
        let mark_of = |index| marked.iter().find(|(id, _)| id.index() == index).map_or(0, |(_, mark)| *mark);
        let by_id = (0..keys::NAMED.len()).map(mark_of).collect();
        self.marks = Some(Arc::new(Marks { by_id, read: AtomicU64::new(0) }));
    }

    /// The marks of everything read since the last call.
    pub fn take_marks_read(&self) -> u64 {
        self.marks.as_ref().map_or(0, |marks| {
            let read = marks.read.load(Relaxed);
            marks.read.store(0, Relaxed);
            read
        })
    }
}
