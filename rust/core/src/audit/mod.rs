//! The conflicts and known defects of a set of releases, with no launch to say which of them matter.

mod render;

use std::path::Path;

use crate::error::{Error, Result};
use crate::finding::{Severity, Unchecked};
use crate::launch::{LaunchOptions, Versions};
use crate::libraries::advisories::{self, Advisory};
use crate::libraries::conflicts::{
    Certainty, Change, Condition, Conflict, Found, Kind, Pinned, Stack, Verdict,
};
use crate::system::System;

/// These bring trainers of their own in place of TRL's.
const FRAMEWORKS: [&str; 3] = ["llamafactory", "ms-swift", "axolotl"];

#[derive(Debug)]
pub struct Audit {
    pub stack: Stack,
    /// An error stops ordinary training, a warning may, and a note stops only a launch with special settings.
    pub conflicts: Vec<(Severity, Found)>,
    /// The smallest change that leaves no error and no warning. None if none was found.
    pub cure: Option<Vec<Change>>,
    pub defects: Vec<(Pinned, &'static Advisory)>,
    pub unchecked: Vec<Unchecked>,
}

/// The options under which a folder that is no Python environment stands for the project in it.
pub fn for_project_in(folder: &Path, options: LaunchOptions) -> Result<LaunchOptions> {
    let system: &dyn System = &*options.system;
    let versions = Versions::of_value(&"project".into(), folder, system)?;
    Ok(LaunchOptions { versions, cwd: Some(folder.to_owned()), ..options })
}

impl Audit {
    pub fn of(options: &LaunchOptions) -> Result<Self> {
        let (stack, mut unchecked) = options.versions.clone().for_one_run().stack(options);
        if stack.pins.is_empty() {
            let cause =
                "no release of a training library was found; give an environment or a file that has some";
            let unread = unchecked.first().map(|unread| format!(" (could not read {unread})"));
            return Err(Error::config("versions", cause.to_owned() + &unread.unwrap_or_default()));
        }
        let has_framework = stack.pins.iter().any(|pin| FRAMEWORKS.contains(&pin.package.name));
        let has_deepspeed = stack.pins.iter().any(|pin| pin.package.name == "deepspeed");
        let is_ordinary = |conflict: &Conflict| {
            let holds = |condition: &Condition| match condition.name.as_str() {
                "trl" if has_framework => false,
                "deepspeed" if !condition.is_negated => has_deepspeed,
                _ => condition.is_ordinary(),
            };
            conflict.when.iter().all(holds)
        };
        let Verdict { found, cure } = stack.judge(|conflict| Certainty::of(is_ordinary(conflict)));
        let is_told = |conflict: &Conflict| {
            let is_same_pair =
                |each: &Found| each.conflict.packages().take(2).eq(conflict.packages().take(2));
            conflict.kind != Kind::Reported && found.iter().any(is_same_pair)
        };
        let special = (stack.conflicts())
            .filter(|each| each.kind != Kind::Load && stack.has(each) && !is_ordinary(each) && !is_told(each))
            .map(|each| (Severity::Note, stack.found(each, Certainty::Sure, &[])));
        let ordinary = found.iter().map(|each| (Severity::error_if(each.doubt.is_none()), each.clone()));
        let mut conflicts: Vec<_> = ordinary.chain(special).collect();
        conflicts.sort_by_key(|(severity, _)| std::cmp::Reverse(*severity));

        unchecked.extend(stack.pins.iter().filter(|pin| !pin.is_known()).map(unknown_release));
        let defects = stack.pins.iter().flat_map(|pin| {
            advisories::of_release(pin.package.name, pin.release).map(|advisory| (pin.clone(), advisory))
        });
        Ok(Self { defects: defects.collect(), stack, conflicts, cure, unchecked })
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.conflicts.iter().filter(|(each, _)| *each == severity).count()
    }
}

fn unknown_release(pin: &Pinned) -> Unchecked {
    let known = pin.package.releases();
    let (first, last) = (known[0], known[known.len() - 1]);
    let what = if pin.is_preview { format!("a preview of {pin}") } else { pin.to_string() };
    Unchecked::new(what, format!("it is none of the releases that trainconf knows, from {first} to {last}"))
}
