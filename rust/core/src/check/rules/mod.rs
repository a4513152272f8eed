//! The one registry. Each rule is a file, in the folder of what it looks at.

pub mod accelerate;
pub mod conflicts;
pub mod deepspeed;
pub mod files;
pub mod launch;
pub mod program;
pub mod recipes;
pub mod script;
pub mod transformers;

use std::sync::LazyLock;

use super::run::RuleSet;
use super::{Rule, Scope};
use crate::error::{Error, Result};
use crate::text::{brief, closest};

/// The names that rules of every folder use.
mod prelude {
    pub use crate::check::{CheckOptions, Findings};
    pub use crate::finding::{Change, Finding, Fix, Origin, Severity, Unchecked};
    pub use crate::launch::{Launch, ParsedFile};
    pub use crate::libraries::deepspeed::Host;
    pub use crate::path::KeyPath;
    pub use crate::value::Value;
}

type Scoped = (&'static Rule, Scope);

/// Every rule. A sweep counts a point under the first of them that gives it an error.
pub fn all() -> impl Iterator<Item = &'static Rule> {
    [
        files::RULES,
        deepspeed::RULES,
        accelerate::RULES,
        transformers::RULES,
        recipes::RULES,
        script::RULES,
        program::RULES,
        launch::RULES,
        conflicts::RULES,
    ]
    .into_iter()
    .flatten()
    .copied()
}

/// Every rule with each of its scopes.
pub fn scopes() -> impl Iterator<Item = Scoped> {
    all().flat_map(|rule| rule.scopes.iter().map(move |scope| (rule, *scope)))
}

/// [`scopes`], parted by when they run.
#[derive(Default)]
pub(super) struct ByScope {
    pub input: Vec<Scoped>,
    /// Those for a file, a launcher or the Trainer's arguments.
    pub parts: Vec<Scoped>,
    /// Those that need only a DeepSpeed config.
    pub deepspeed: Vec<Scoped>,
    pub launch: Vec<Scoped>,
    /// Those of `launch` that need no command, no recipe and no launcher.
    pub lone_config: Vec<Scoped>,
}

pub(super) fn by_scope() -> &'static ByScope {
    static LISTS: LazyLock<ByScope> = LazyLock::new(|| {
        let mut lists = ByScope::default();
        for scoped in scopes() {
            let list = match scoped.1 {
                Scope::Input(_) => &mut lists.input,
                Scope::File(_) | Scope::Accelerate(_) | Scope::Trainer(_) => &mut lists.parts,
                Scope::DeepSpeed(_) | Scope::DeepSpeedEntry(_) => &mut lists.deepspeed,
                Scope::Launch(_) => &mut lists.launch,
            };
            list.push(scoped);
        }
        let folders = [script::RULES, program::RULES, recipes::RULES, accelerate::RULES].concat();
        let applies = |(rule, _): &&Scoped| folders.iter().all(|other| other.name != rule.name);
        lists.lone_config = lists.launch.iter().filter(applies).copied().collect();
        assert!(lists.deepspeed.len() <= RuleSet::ROOM, "a RuleSet has a flag for each");
        lists
    });
    &LISTS
}

/// The packages whose releases decide what a rule finds, going by its folder.
pub(super) fn packages_behind(rule: &str) -> &'static [&'static str] {
    let folders: [(&[&Rule], &[&str]); 4] = [
        (recipes::RULES, &["llamafactory", "ms-swift", "axolotl"]),
        (deepspeed::RULES, &["deepspeed"]),
        (accelerate::RULES, &["accelerate"]),
        (transformers::RULES, &["transformers", "trl"]),
    ];
    let folder = folders.into_iter().find(|(rules, _)| rules.iter().any(|each| each.name == rule));
    folder.map_or(&[], |(_, packages)| packages)
}

/// Every rule, by name.
pub fn sorted() -> Vec<&'static Rule> {
    let mut rules: Vec<_> = all().collect();
    rules.sort_by_key(|rule| rule.name);
    rules
}

/// The rule of that name.
pub fn named(name: &str) -> Result<&'static Rule> {
    all().find(|rule| rule.name == name).ok_or_else(|| {
        let near = closest(name, all().map(|rule| rule.name));
        let advice =
            near.map_or("`trainconf explain` lists them".to_owned(), |near| format!("did you mean {near}?"));
        Error::config("", format!("there is no rule \"{}\"; {advice}", brief(name)))
    })
}
