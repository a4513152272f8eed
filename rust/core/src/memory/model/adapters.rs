//! LoRA adapters, and the projections that PEFT's `target_modules` pick for them.

use super::family::{Family, Role};
use super::shape::Linear;
use crate::error::{Error, Result};
use crate::text::{brief, listing};

#[derive(Clone, Debug)]
pub struct Lora {
    pub rank: u64,
    pub targets: Vec<Role>,
    pub has_dropout: bool,
}

impl Lora {
    pub fn adapts(&self, linear: &Linear) -> bool {
        self.targets.contains(&linear.role)
    }
}

impl Family {
    /// The projections that these names pick, or without names those that PEFT picks by itself.
    pub fn adapted_by(&self, names: Option<&[String]>) -> Result<Vec<Role>> {
        let refusal = |fault: &str| {
            let known = listing(self.projections.iter().map(|(_, path)| path), "and");
            Error::config("lora_targets", format!("{fault} of this model; it has {known}, or say all-linear"))
        };
        let names = match names {
            None if self.lora_targets.is_empty() => {
                return Err(refusal("must be given, since PEFT has no default among the projections"));
            }
            None => return Ok(self.lora_targets.clone()),
            Some([]) => return Err(refusal("an empty list names no projection")),
            Some(names) => names,
        };
        let is_known = |name: &str| self.projections.iter().any(|(_, path)| picks(name, path));
        if let Some(name) = names.iter().find(|name| !is_known(name)) {
            return Err(refusal(&format!("\"{}\" names no projection", brief(name))));
        }
        let picked = self.projections.iter().filter(|(_, path)| names.iter().any(|name| picks(name, path)));
        Ok(picked.map(|(role, _)| *role).collect())
    }
}

/// As in PEFT, a name matches the end of a module's path.
fn picks(name: &str, path: &str) -> bool {
    name == "all-linear" || path.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
