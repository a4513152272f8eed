//! The facts of one key in one release. docs/architecture.md lists how the data spells them.

use std::any::Any;
use std::sync::OnceLock;

use super::Facts;
use super::children::Children;
use crate::text::Spelling;
use crate::value::Value;

/// A key's place in the [`Schema`](super::Schema) of every release of one library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KeyId(u16);

impl KeyId {
    /// The config itself.
    pub const ROOT: Self = Self(0);

    pub(crate) const fn numbered(index: u16) -> Self {
        Self(index)
    }

    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0)
    }
}

/// The type of a key's value, or of its items if [`Conversion::list`] is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ValueType {
    #[default]
    Any,
    /// A section with keys of its own.
    Section,
    /// A map whose content is not described.
    Map,
    Bool,
    Int,
    Float,
    /// A number, or a list with one for each parameter group.
    FloatOrList,
    Text,
    /// One of [`Key::choices`].
    Choice,
    /// The name of a dtype.
    Dtype,
    /// A whole number or text.
    IntOrText,
    /// A Python object, which no config here can hold.
    Object,
    /// Anything, of which all but the word `true` counts as false.
    TrueOrElse,
    /// A list of three flags.
    ThreeFlags,
    /// Names of classes, joined by commas alone.
    ClassNames,
}

/// How a library reads the keys of a section.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    /// By `dict.get`: nothing is converted or checked until the value is used.
    #[default]
    ByHand,
    /// By a model of pydantic 1, which converts nearly anything.
    Pydantic1,
    /// By a model of pydantic 2, which converts only without loss.
    Pydantic2,
    /// As text that a launcher puts into an environment variable, and the script converts back.
    Exported,
}

/// Whether a bad value of a key is certain to stop the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Refused {
    /// It may go unnoticed.
    #[default]
    Perhaps,
    /// It stops the run while this other key is set.
    With(KeyId),
    /// It stops the run.
    Always,
}

/// The hosts that fill an `"auto"` under a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FilledBy {
    /// None does.
    #[default]
    Nobody,
    /// The Trainer does, and Accelerate alone raises.
    Transformers,
    /// Both do.
    Both,
}

/// One end of a range.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub limit: f64,
    /// The number itself is allowed.
    pub inclusive: bool,
}

/// The fields that a check reads of every key come first, and fill one cache line.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Key {
    pub id: KeyId,
    /// The section that holds it.
    pub parent: KeyId,
    /// The key that this deprecated one sets.
    pub sets: Option<KeyId>,
    pub kind: ValueType,
    /// The release reads it, or refuses it by name.
    pub exists: bool,
    /// The release refuses the key, whatever its value.
    pub removed: bool,
    /// The release warns of the key.
    pub deprecated: bool,
    pub hosts: HostHandling,
    pub has_alias: bool,
    /// The numbers, from and to, that are valid as they are. It is empty if any value needs a closer look.
    pub(super) plain_range: [f64; 2],
    pub effect: Effect,
    /// Another name that it answers to.
    pub alias: Option<&'static str>,
    /// The allowed values, if they are few.
    pub choices: Vec<Value>,
    pub conversion: Conversion,
    /// Its value when absent.
    pub default: Value,
    /// Its dotted name.
    pub path: &'static str,
    /// The last part of that name.
    pub name: &'static str,
    pub section: SectionFacts,
    /// All that the data says of it. Facts that are rarely needed, or by one library alone, are read from here.
    pub facts: Facts,
    /// What a library has made of the facts, such as the key's flag, kept because every launch needs it again.
    pub derived: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// Which written values a key takes, beyond its type and choices.
#[derive(Debug)]
pub struct Conversion {
    pub style: Style,
    /// The value is a list of the key's type.
    pub list: bool,
    /// One text stands for a list that holds it.
    pub one_or_many: bool,
    pub nullable: bool,
    /// The choices ignore case.
    pub any_case: bool,
    pub lower: Option<Bound>,
    pub upper: Option<Bound>,
    /// Zero is not allowed, nor anything else that Python takes as false.
    pub nonzero: bool,
    pub finite: bool,
    /// Python's type must match, so `4.0` is no integer and `1` no flag.
    pub exact: bool,
    /// A boolean passes as 0 or 1.
    pub takes_bool: bool,
    /// The library reads it by hand, but passes it through Python's `int`.
    pub through_int: bool,
    /// Until its section is switched on, the library only applies Python's `in` to it, which text survives.
    pub text_passes_while_off: bool,
    /// Its section drops an `"auto"` before it looks at the keys.
    pub drops_auto: bool,
    pub refused: Refused,
}

/// How a section treats what it holds.
#[derive(Debug)]
pub struct SectionFacts {
    /// It refuses keys that it does not know.
    pub strict: bool,
    /// It does not drop an `"auto"`, although it is strict.
    pub keeps_auto: bool,
    /// It is handed on whole, so it may hold any key.
    pub open: bool,
    /// It changes the run even when it is empty.
    pub counts_when_empty: bool,
    /// A key that it must hold.
    pub required: Option<&'static str>,
    /// The key that switches it on.
    pub switch: Option<KeyId>,
    pub(super) children: Children,
    /// The names and aliases of the keys that it takes. Only a config with an unknown key needs them.
    pub(super) spellings: OnceLock<Vec<Spelling<'static>>>,
}

/// What the libraries that hand a config on do with a key first.
#[derive(Debug)]
pub struct HostHandling {
    pub filled_by: FilledBy,
    /// They act on whether the section is present.
    pub test_presence: bool,
    /// They replace its value.
    pub overwrite: bool,
}

/// When a key makes a difference to the run.
#[derive(Debug)]
pub struct Effect {
    /// Bit `n` is set if the key has an effect at ZeRO stage `n`.
    pub stages: u8,
    /// A flag that gives the key an effect at stage 0 too.
    pub at_stage_0_with: Option<KeyId>,
    /// The key has an effect only while one of these is on. Empty if it always has.
    pub needs: Vec<KeyId>,
    /// The key has an effect only while the device that it needs is `nvme`.
    pub needs_nvme: bool,
    /// Nothing reads the value.
    pub unused: bool,
    /// Setting the key asks for a feature, so having no effect deserves a warning.
    pub requests_feature: bool,
}

impl Effect {
    /// [`Effect::stages`] of a key that has an effect at every stage.
    pub const ALL_STAGES: u8 = 0b1111;

    /// The ZeRO stages at which the key has an effect.
    pub fn stage_numbers(&self) -> impl Iterator<Item = i64> {
        (0..4).filter(|stage| self.stages & (1 << stage) != 0)
    }
}

impl Key {
    /// The key of this section that answers to a name, and whether the name is its alias.
    #[inline]
    pub fn child(&self, name: &str) -> Option<(KeyId, bool)> {
        self.section.children.get(name)
    }

    /// The keys of this section in a fixed order.
    pub fn children(&self) -> impl Iterator<Item = KeyId> + Clone {
        self.section.children.ids().iter().copied()
    }

    /// Whether `"auto"` is a value of its own for this key, not a placeholder.
    pub fn knows_auto(&self) -> bool {
        self.default.is_auto() || self.choices.iter().any(Value::is_auto)
    }
}
