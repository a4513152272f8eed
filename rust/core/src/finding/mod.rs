//! Where values come from, and what is found about them.

mod known;
mod origin;

pub use known::{Known, Reason};
pub use origin::{Holder, KeyedFile, Origin, Place, ScriptText};

pub use crate::check::{Change, Finding, Fix, Severity};
