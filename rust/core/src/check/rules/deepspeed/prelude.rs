//! The names that most rules about a DeepSpeed config use.

pub use crate::check::rules::prelude::*;
pub use crate::libraries::deepspeed::{
    BatchState, DEEPSPEED, Device, Dtype, ModelKind, Optimizer, Settings, TorchSpan, changes, keys,
};
pub use crate::map;
pub use crate::schema::{Class, ClassFamily, Entry, Key, KeyId, Problem, State, Style, ValueType};
pub use crate::text::{closest, listing};
pub use crate::value::Map;
