//! The facts of one key in one release.

use foldhash::HashMap;

use super::KeyId;
use crate::value::Value;

/// The type of a key's value, or of its items if [`Key::list`] is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// Anything.
    #[default]
    Any,
    /// A section with keys of its own.
    Section,
    /// A map whose content is not described.
    Map,
    /// A flag.
    Bool,
    /// A whole number.
    Int,
    /// A number.
    Float,
    /// A number, or a list with one for each parameter group.
    FloatOrList,
    /// Text.
    Text,
    /// One of [`Key::choices`].
    Choice,
    /// The name of a dtype.
    Dtype,
    /// A whole number or text.
    IntOrText,
    /// A Python object, which no config here can hold.
    Object,
}

/// How DeepSpeed reads the keys of a section.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    /// By `dict.get`: nothing is converted or checked until the value is used.
    #[default]
    ByHand,
    /// By a model of pydantic 1, which converts nearly anything.
    Pydantic1,
    /// By a model of pydantic 2, which converts only without loss.
    Pydantic2,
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
    /// The number.
    pub limit: f64,
    /// The number itself is allowed.
    pub inclusive: bool,
}

/// The facts of one key in one release. docs/architecture.md lists how the data spells them.
#[derive(Debug)]
pub struct Key {
    /// Its id.
    pub id: KeyId,
    /// Its dotted name.
    pub path: &'static str,
    /// The last part of that name.
    pub name: &'static str,
    /// The section that holds it.
    pub parent: KeyId,
    /// The release reads it, or refuses it by name.
    pub exists: bool,
    /// Another name that it answers to.
    pub alias: Option<&'static str>,
    /// The dotted name that older releases read instead.
    pub formerly: Option<&'static str>,
    /// The release refuses the key, whatever its value.
    pub removed: bool,
    /// Where the feature of a removed key lives on.
    pub successor: Option<&'static str>,
    /// The release warns of the key.
    pub deprecated: bool,
    /// The key that this deprecated one sets.
    pub sets: Option<KeyId>,

    /// How its section reads it.
    pub read_by: Style,
    /// Its type.
    pub kind: Kind,
    /// The value is a list of that type.
    pub list: bool,
    /// One text stands for a list of it.
    pub one_too: bool,
    /// `null` is allowed.
    pub nullable: bool,
    /// Its value when absent.
    pub default: Value,
    /// The allowed values, if they are few.
    pub choices: Vec<Value>,
    /// The choices ignore case.
    pub any_case: bool,
    /// The lower end of its range.
    pub lower: Option<Bound>,
    /// The upper end of its range.
    pub upper: Option<Bound>,
    /// Zero is not allowed, nor anything else that Python takes as false.
    pub nonzero: bool,
    /// Infinity is not allowed.
    pub finite: bool,
    /// Python's type must match, so `4.0` is no integer and `1` no flag.
    pub exact: bool,
    /// A boolean passes as 0 or 1.
    pub takes_bool: bool,
    /// DeepSpeed reads it by hand, but passes it through Python's `int`.
    pub converted: bool,
    /// DeepSpeed at first only looks through the value, which text also allows.
    pub searched: bool,
    /// Its section drops an `"auto"` before it looks at the keys.
    pub drops_auto: bool,
    /// Whether a bad value stops the run.
    pub refused: Refused,

    /// The section refuses keys that it does not know.
    pub strict: bool,
    /// The section does not drop an `"auto"`, although it is strict.
    pub keeps_auto: bool,
    /// The section is handed on whole, so it may hold any key.
    pub open: bool,
    /// The section changes the run even when it is empty.
    pub presence: bool,
    /// A key that the section must hold.
    pub required: Option<&'static str>,
    /// The key that switches the section on.
    pub switch: Option<KeyId>,
    pub(super) children: HashMap<&'static str, (KeyId, bool)>,

    /// The hosts that fill its `"auto"`.
    pub filled_by: FilledBy,
    /// The hosts act on whether the section is present.
    pub hosts_look: bool,
    /// The hosts replace its value.
    pub overwritten_by_hosts: bool,

    /// Bit `n` is set if the key has an effect at ZeRO stage `n`.
    pub stages: u8,
    /// A flag that gives the key an effect at stage 0 too.
    pub at_stage_0_with: Option<KeyId>,
    /// The key has an effect only while one of these is on. Empty if it always has.
    pub needs: Vec<KeyId>,
    /// The key has an effect only while the device that it needs is `nvme`.
    pub nvme: bool,
    /// Nothing reads the value.
    pub unused: bool,
    /// Setting the key asks for a feature, so having no effect deserves a warning.
    pub asks: bool,
}

impl Key {
    /// [`Key::stages`] of a key that has an effect at every stage.
    pub const ALL_STAGES: u8 = 0b1111;

    /// The key of this section that answers to a name, and whether the name is its alias.
    #[inline]
    pub fn child(&self, name: &str) -> Option<(KeyId, bool)> {
        self.children.get(name).copied()
    }

    /// The keys of this section in a fixed order.
    pub fn children(&self) -> Vec<KeyId> {
        let mut ids: Vec<KeyId> =
            self.children.values().filter(|(_, alias)| !alias).map(|(id, _)| *id).collect();
        ids.sort_unstable();
        ids
    }

    /// Whether `"auto"` is a value of its own for this key, not a placeholder.
    pub fn knows_auto(&self) -> bool {
        self.default.is_auto() || self.choices.iter().any(Value::is_auto)
    }
}
