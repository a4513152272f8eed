//! One value that is shown, and the settings that it may be read from.

use std::path::Path;

use crate::finding::{Holder, Known, Origin};
use crate::launch::Launch;
use crate::libraries::deepspeed::{self, Host};
use crate::libraries::transformers::ArgumentsFrom;
use crate::map;
use crate::schema::KeyId;
use crate::system;
use crate::training::{FromScript, Training};
use crate::value::{Map, Value};

#[derive(Clone, Debug)]
pub(super) enum Answer {
    At(Value, Origin),
    /// It follows from other values, as these words say.
    Computed(Value, String),
    Installed(Value),
    Unknown(String),
}

impl<T: Into<Value>> From<Known<T>> for Answer {
    fn from(known: Known<T>) -> Self {
        match known {
            Known::Is(value, origin) => Self::At(value.into(), origin),
            Known::Unknown(reason) => Self::Unknown(reason.to_string()),
            Known::Bad => Self::unknown("the value is not valid; `trainconf check` says why"),
        }
    }
}

impl Answer {
    pub fn at(value: impl Into<Value>, origin: Origin) -> Self {
        Self::At(value.into(), origin)
    }

    pub fn computed(value: impl Into<Value>, how: impl Into<String>) -> Self {
        Self::Computed(value.into(), how.into())
    }

    pub fn unknown(reason: impl Into<String>) -> Self {
        Self::Unknown(reason.into())
    }

    pub fn of(known: Known<&Value>) -> Self {
        known.convert(|value| Some(value.clone())).into()
    }

    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::At(value, _) | Self::Computed(value, _) | Self::Installed(value) => Some(value),
            Self::Unknown(_) => None,
        }
    }

    pub fn is_on(&self) -> bool {
        self.value().is_some_and(Value::is_truthy)
    }

    /// The same origin, with the value in other words.
    pub fn worded<T: Into<Value>>(self, words: impl FnOnce(&Value) -> T) -> Self {
        match self {
            Self::At(value, origin) => Self::at(words(&value), origin),
            Self::Computed(value, how) => Self::computed(words(&value), how),
            other => other,
        }
    }

    pub fn data(&self) -> Map {
        let (source, words, more) = match self {
            Self::At(_, origin) => whence(origin),
            Self::Computed(_, how) => ("computed", how.clone(), Map::default()),
            Self::Installed(_) => ("installed", "installed here".to_owned(), Map::default()),
            Self::Unknown(reason) => ("unknown", reason.clone(), Map::default()),
        };
        map! {"value" => self.value().cloned(), "source" => source, "message" => words}.merge(&more)
    }
}

/// The kind of an origin, words for it, and its fields.
pub(crate) fn whence(origin: &Origin) -> (&'static str, String, Map) {
    let key = origin.to_string();
    match (origin.place(true), &origin.holder) {
        (Some(place), _) => {
            // A script that starts in another folder has been given its whole path.
            let (path, here) = (&place.source.path, system::normalised(Path::new("")));
            let (file, line) =
                (path.strip_prefix(here).unwrap_or(path).to_string_lossy().into_owned(), place.line());
            let words = format!("{file}:{line} {key}").trim_end().to_owned();
            ("file", words, map! {"file" => file, "line" => line as i64, "key" => key})
        }
        (None, Holder::Library(library)) => {
            ("default", format!("default of {library}"), map! {"library" => *library, "key" => key})
        }
        (None, _) => ("option", format!("given to trainconf as {key}"), map! {"key" => key}),
    }
}

pub(super) struct Reader<'a> {
    pub launch: &'a Launch,
    pub deepspeed: Option<&'a deepspeed::Settings>,
    /// None if the launch has a part that is bad, or that a [`Training`] has no place for.
    pub training: Option<Training>,
    /// Why nothing can be said of what a config would decide.
    pub unread_config: Option<String>,
}

impl<'a> Reader<'a> {
    pub fn new(launch: &'a Launch) -> Self {
        let deepspeed = launch.deepspeed_settings();
        let training = Training::of(launch, FromScript::default()).ok();
        let mut reader = Self { launch, deepspeed, training, unread_config: None };
        let names_config = reader.trainer_has("deepspeed")
            && reader.trainer("deepspeed").value().is_none_or(Value::is_truthy);
        let is_unread =
            !launch.unusable_files.is_empty() || launch.files.iter().any(|file| file.config.is_none());
        if deepspeed.is_none() && (names_config || is_unread) {
            reader.unread_config = Some("a config of the launch could not be read".to_owned());
        }
        reader
    }

    /// An argument of the Trainer: as given, or by a default that is certain to apply.
    pub fn trainer(&self, name: &str) -> Answer {
        let Some(arguments) = &self.launch.trainer else {
            return Answer::unknown(match self.deepspeed.map(deepspeed::Settings::host) {
                Some(Host::Transformers) => format!("the Trainer's {name} is not given"),
                _ => "the program decides".to_owned(),
            });
        };
        let Some(key) = arguments.schema.find(name) else {
            return Answer::unknown(format!("this release has no {name}"));
        };
        let more = self.launch.invocation.as_ref().and_then(|each| each.program_flags.may_have_more.as_ref());
        match more {
            _ if arguments.has(key.id) => Answer::of(arguments.known(key.id)),
            Some(reason) => Answer::unknown(format!("the command may have more flags: {reason}")),
            None if arguments.source() == ArgumentsFrom::Caller => {
                Answer::unknown(format!("the Trainer's {name} is not given"))
            }
            None => {
                Answer::unknown(format!("{name} is not given, and the program may have a default of its own"))
            }
        }
    }

    /// Whether the launch gives the Trainer this argument, or its default is certain to apply.
    pub fn trainer_has(&self, name: &str) -> bool {
        let arguments = self.launch.trainer.as_ref();
        arguments
            .is_some_and(|arguments| arguments.schema.find(name).is_some_and(|key| arguments.has(key.id)))
    }

    /// A key that the DeepSpeed config sets, unless it is still `"auto"`.
    pub fn in_deepspeed(&self, id: KeyId) -> Option<Answer> {
        let settings = self.deepspeed.filter(|settings| settings.has(id))?;
        Some(settings.known(id)).filter(|known| known.reason().is_none()).map(Answer::of)
    }

    /// A value that the DeepSpeed config may set, and that is otherwise the Trainer's.
    pub fn deepspeed_else_trainer(&self, id: KeyId, name: &str) -> Answer {
        self.in_deepspeed(id).unwrap_or_else(|| self.trainer(name))
    }
}
