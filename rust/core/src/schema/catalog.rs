//! Loads the two data files, and builds a release's schema from them when it is first needed.

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;

use super::keys::{self, KeyId};
use super::{Bound, Class, Family, FilledBy, Key, Kind, Refused, Schema, Style, Version};
use crate::read::{Reader, parse};
use crate::value::{Map, Value};

// The data is compiled in, and a test builds every release from it, so the `expect`s here cannot fire for a user.
fn data(text: &str) -> Map {
    parse(text, Reader::MeantJson).expect("the schema data parses").config
}

static GENERATED: LazyLock<Map> = LazyLock::new(|| data(include_str!("../../data/deepspeed.json")));
static OVERLAY: LazyLock<Map> = LazyLock::new(|| data(include_str!("../../data/overlay.hjson")));
static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::load);

const FAMILIES: [(&str, Family, Option<&str>); 5] = [
    ("builtin", Family::Builtin, None),
    ("optimizer", Family::Optimizer, Some("optimizer.params")),
    ("scheduler", Family::Scheduler, Some("scheduler.params")),
    ("torch_optimizer", Family::TorchOptimizer, Some("optimizer.params")),
    ("torch_scheduler", Family::TorchScheduler, Some("scheduler.params")),
];

pub(super) fn get() -> &'static Catalog {
    &CATALOG
}

fn table(file: &'static Map, name: &str) -> &'static Map {
    file.get(name).and_then(Value::as_map).expect("the schema data has its tables")
}

/// The key that people mean by a dotted name that DeepSpeed does not know. `Some(None)`: no such setting exists.
pub fn meant(dotted: &str) -> Option<Option<&'static str>> {
    table(&OVERLAY, "meant").get(dotted).map(Value::as_text)
}

/// The spellings of each dtype, the usual one first.
pub fn dtype_spellings() -> impl Iterator<Item = &'static [Value]> {
    OVERLAY.get("dtypes").and_then(Value::as_list).unwrap_or_default().iter().filter_map(Value::as_list)
}

/// The usual name of a dtype, given any of its spellings.
pub fn dtype_named(text: &str) -> Option<&'static str> {
    dtype_spellings().find(|names| names.iter().any(|name| name.as_text() == Some(text)))?[0].as_text()
}

pub(super) struct Catalog {
    pub releases: Vec<Version>,
    /// Dotted names by id.
    paths: Vec<String>,
    ids: HashMap<String, KeyId>,
    /// Names that come from a constructor's signature.
    parameters: Vec<KeyId>,
    schemas: Vec<OnceLock<Schema>>,
}

/// The entries about one key that hold in one release. Later ones win.
struct Facts(Vec<&'static Map>);

impl Facts {
    fn of(entries: Option<&'static Value>, version: Version) -> Self {
        let entries = entries.map_or(&[][..], |value| value.as_list().unwrap_or(std::slice::from_ref(value)));
        let bound = |entry: &Map, name| entry.get(name).and_then(Value::as_text).and_then(Version::parse);
        let holds = |entry: &&Map| {
            bound(entry, "since").is_none_or(|since| since <= version)
                && bound(entry, "before").is_none_or(|before| version < before)
        };
        Self(entries.iter().filter_map(Value::as_map).filter(holds).collect())
    }

    fn get(&self, fact: &str) -> Option<&'static Value> {
        self.0.iter().rev().find_map(|entry| entry.get(fact))
    }

    fn flag(&self, fact: &str) -> bool {
        self.get(fact).is_some_and(Value::is_truthy)
    }

    fn text(&self, fact: &str) -> Option<&'static str> {
        self.get(fact)?.as_text()
    }

    fn list(&self, fact: &str) -> Option<&'static [Value]> {
        self.get(fact)?.as_list()
    }

    fn bound(&self, inclusive: &str, exclusive: &str) -> Option<Bound> {
        let read = |fact, inclusive| Some(Bound { limit: self.get(fact)?.as_number()?, inclusive });
        read(inclusive, true).or(read(exclusive, false))
    }
}

/// What a section passes down to its keys.
#[derive(Clone, Default)]
struct Inherited {
    style: Style,
    drops_auto: bool,
    needs: Vec<KeyId>,
}

impl Catalog {
    fn load() -> Self {
        let versions = GENERATED.get("releases").and_then(Value::as_list).unwrap_or_default();
        let releases: Vec<Version> =
            versions.iter().filter_map(|text| Version::parse(text.as_text()?)).collect();
        let schemas = releases.iter().map(|_| OnceLock::new()).collect();
        let mut catalog =
            Self { releases, paths: Vec::new(), ids: HashMap::default(), parameters: Vec::new(), schemas };
        let listed = [table(&GENERATED, "keys"), table(&OVERLAY, "keys")].into_iter().flatten();
        for path in keys::NAMED.iter().copied().chain(listed.map(|(path, _)| path.as_str())) {
            catalog.enter(path);
        }
        for (name, spans) in table(&GENERATED, "classes") {
            let Some(section) = family_of(name).2 else { continue };
            for span in spans.as_list().unwrap_or_default() {
                let required = span.child("required").and_then(Value::as_list).unwrap_or_default();
                let optional = span.child("optional").and_then(Value::as_map).into_iter().flatten();
                for parameter in
                    required.iter().filter_map(Value::as_text).chain(optional.map(|(name, _)| name.as_str()))
                {
                    let id = catalog.enter(&format!("{section}.{parameter}"));
                    catalog.parameters.push(id);
                }
            }
        }
        catalog
    }

    fn enter(&mut self, path: &str) -> KeyId {
        *self.ids.entry(path.to_owned()).or_insert_with(|| {
            self.paths.push(path.to_owned());
            KeyId(self.paths.len() as u16 - 1)
        })
    }

    fn id(&self, path: &str) -> KeyId {
        *self.ids.get(path).unwrap_or_else(|| panic!("the schema data names {path}, which is no key"))
    }

    pub fn schema(&'static self, release: usize) -> &'static Schema {
        self.schemas[release].get_or_init(|| self.build(self.releases[release]))
    }

    /// The facts of a key, or `None` if the release does not have it.
    fn facts(&self, path: &str, version: Version) -> Option<Facts> {
        let mut facts = Facts::of(table(&GENERATED, "keys").get(path), version);
        let overlay = Facts::of(table(&OVERLAY, "keys").get(path), version);
        let exists =
            !facts.0.is_empty() || overlay.flag("add") || self.parameters.contains(self.ids.get(path)?);
        facts.0.extend(overlay.0);
        exists.then_some(facts)
    }

    pub fn lifetime(&self, path: &str) -> Option<(Version, Option<Version>)> {
        self.ids.get(path)?;
        let reads =
            |version: &Version| self.facts(path, *version).is_some_and(|facts| !facts.flag("removed"));
        let last = self.releases.iter().rposition(reads)?;
        let first =
            self.releases[..last].iter().rposition(|version| !reads(version)).map_or(0, |gap| gap + 1);
        Some((self.releases[first], self.releases.get(last + 1).copied()))
    }

    fn build(&'static self, version: Version) -> Schema {
        let mut by_depth: Vec<usize> = (0..self.paths.len()).collect();
        by_depth.sort_by_key(|at| self.paths[*at].len());
        let mut built: Vec<Option<(Key, Inherited)>> = self.paths.iter().map(|_| None).collect();
        for at in by_depth {
            let path = self.paths[at].as_str();
            let parent = self.id(path.section());
            let above = built[parent.index()].as_ref();
            // A section that is only another's alias is generated twice, and is kept under its main name.
            let is_alias = above.is_some_and(|(section, _)| section.child(path.last_name()).is_some());
            let reachable =
                above.is_none_or(|(section, _)| section.exists && section.kind == Kind::Section) && !is_alias;
            let facts = self.facts(path, version).filter(|_| reachable);
            let entry = self.key(KeyId(at as u16), facts, above);
            if let Some((section, _)) = built[parent.index()].as_mut().filter(|_| entry.0.exists) {
                section.children.insert(entry.0.name, (entry.0.id, false));
                section.children.extend(entry.0.alias.map(|alias| (alias, (entry.0.id, true))));
            }
            built[at] = Some(entry);
        }
        Schema {
            version,
            keys: built.into_iter().flatten().map(|(key, _)| key).collect(),
            classes: classes(version),
        }
    }

    fn key(
        &'static self,
        id: KeyId,
        facts: Option<Facts>,
        above: Option<&(Key, Inherited)>,
    ) -> (Key, Inherited) {
        let path = self.paths[id.index()].as_str();
        let (exists, facts) = (facts.is_some() || id == keys::ROOT, facts.unwrap_or(Facts(Vec::new())));
        let section = above.map(|(section, _)| section);
        let inherited = above.map(|(_, inherited)| inherited.clone()).unwrap_or_default();
        let ids = |fact| {
            facts
                .list(fact)
                .map(|paths| paths.iter().filter_map(Value::as_text).map(|p| self.id(p)).collect())
        };
        let kind = if id == keys::ROOT { Kind::Section } else { kind_named(facts.text("type")) };
        let is_switch = section.is_some_and(|section| section.switch == Some(id));
        let needs: Vec<KeyId> = ids("needs").unwrap_or(if is_switch { Vec::new() } else { inherited.needs });
        let switches: Option<Vec<KeyId>> = ids("switch");
        let by_hand = inherited.style == Style::ByHand;
        let default = facts.get("default").cloned().unwrap_or_default();
        let is_parameter = self.parameters.contains(&id);
        let key = Key {
            id,
            path,
            name: path.last_name(),
            parent: self.id(path.section()),
            exists,
            alias: facts.text("alias"),
            formerly: facts.text("formerly"),
            removed: facts.flag("removed"),
            successor: facts.text("successor"),
            deprecated: facts.flag("deprecated"),
            sets: facts.text("sets").map(|name| self.id(&format!("{}.{name}", path.section()))),
            read_by: inherited.style,
            kind,
            list: facts.flag("list"),
            nullable: facts.get("nullable").map_or(
                by_hand && kind != Kind::Section && default.is_null() && !is_parameter,
                Value::is_truthy,
            ),
            default,
            choices: facts.list("choices").unwrap_or_default().to_vec(),
            any_case: facts.flag("any_case"),
            lower: facts.bound("ge", "gt"),
            upper: facts.bound("le", "lt"),
            nonzero: facts.flag("nonzero"),
            finite: facts.flag("finite"),
            exact: facts.flag("exact"),
            converted: facts.flag("converted"),
            searched: facts.flag("searched"),
            drops_auto: inherited.drops_auto || facts.flag("auto_dropped"),
            one_too: facts.flag("one_too"),
            required: facts.text("required"),
            takes_bool: facts.flag("bool_too")
                || facts.flag("converted")
                || !(facts.flag("no_bool") || by_hand && kind == Kind::Int),
            refused: match facts.get("refused") {
                Some(Value::Text(other)) => Refused::With(self.id(other)),
                Some(_) => Refused::Always,
                None if !by_hand || kind == Kind::Section => Refused::Always,
                None => Refused::Perhaps,
            },
            strict: facts.flag("strict"),
            keeps_auto: facts.flag("keeps_auto"),
            open: facts.flag("open") || section.is_some_and(|section| section.open),
            presence: facts.flag("presence"),
            switch: switches.as_ref().map(|switches| switches[0]),
            children: HashMap::default(),
            filled_by: match facts.text("filled_by") {
                Some("both") => FilledBy::Both,
                Some(_) => FilledBy::Transformers,
                None => FilledBy::Nobody,
            },
            hosts_look: facts.flag("hosts_look"),
            overwritten_by_hosts: facts.flag("overwritten_by_hosts"),
            stages: match facts.list("stages") {
                Some(stages) => stages.iter().filter_map(Value::as_whole).map(|stage| 1 << stage).sum(),
                None => section.map_or(Key::ALL_STAGES, |section| section.stages),
            },
            at_stage_0_with: facts.text("at_stage_0_with").map(|other| self.id(other)),
            needs: needs.clone(),
            nvme: facts.flag("nvme"),
            unused: facts.flag("unused"),
            asks: facts.flag("asks"),
        };
        let style = match facts.get("pydantic").and_then(Value::as_whole) {
            Some(1) => Style::Pydantic1,
            Some(_) => Style::Pydantic2,
            None => Style::ByHand,
        };
        let drops_auto = style != Style::ByHand && !key.keeps_auto;
        (key, Inherited { style, drops_auto, needs: switches.unwrap_or(needs) })
    }
}

trait Dotted {
    fn section(&self) -> &str;
    fn last_name(&self) -> &str;
}

impl Dotted for str {
    fn section(&self) -> &str {
        self.rsplit_once('.').map_or("", |(parent, _)| parent)
    }

    fn last_name(&self) -> &str {
        self.rsplit_once('.').map_or(self, |(_, name)| name)
    }
}

fn kind_named(name: Option<&str>) -> Kind {
    match name.unwrap_or("any") {
        "any" => Kind::Any,
        "section" => Kind::Section,
        "map" => Kind::Map,
        "bool" => Kind::Bool,
        "int" => Kind::Int,
        "float" => Kind::Float,
        "float_or_list" => Kind::FloatOrList,
        "text" => Kind::Text,
        "choice" => Kind::Choice,
        "dtype" => Kind::Dtype,
        "int_or_text" => Kind::IntOrText,
        "object" => Kind::Object,
        other => panic!("the schema data names the type {other}, which does not exist"),
    }
}

fn family_of(class: &str) -> (&'static str, Family, Option<&'static str>) {
    FAMILIES.into_iter().find(|(prefix, ..)| *prefix == class.section()).expect("a class has a known family")
}

fn classes(version: Version) -> [Vec<Class>; 5] {
    let mut classes: [Vec<Class>; 5] = Default::default();
    for (dotted, spans) in table(&GENERATED, "classes") {
        let facts = Facts::of(Some(spans), version);
        if facts.0.is_empty() {
            continue;
        }
        let (name, family) = (dotted.last_name(), family_of(dotted).1);
        let class = Class {
            name,
            family,
            required: facts.list("required").unwrap_or_default().iter().filter_map(Value::as_text).collect(),
            optional: facts.get("optional").and_then(Value::as_map).cloned().unwrap_or_default(),
            zero_tested: facts.flag("zero_tested"),
        };
        classes[family as usize].push(class);
    }
    classes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_in_the_code_and_the_overlay_is_a_key_of_some_release() {
        let schemas: Vec<_> = (0..get().releases.len()).map(|release| get().schema(release)).collect();
        let known = |path: &str| schemas.iter().any(|schema| schema.find(path).is_some());
        let overlay = table(&OVERLAY, "keys").iter().map(|(path, _)| path.as_str());
        let meant = table(&OVERLAY, "meant").iter().filter_map(|(_, target)| target.as_text());
        let unknown: Vec<_> =
            keys::NAMED[1..].iter().copied().chain(overlay).chain(meant).filter(|p| !known(p)).collect();
        assert_eq!(unknown, Vec::<&str>::new());
    }

    #[test]
    fn a_lifetime_spans_the_releases_that_read_the_key() {
        assert_eq!(get().lifetime("amp"), Some((Version(0, 14, 0), Some(Version(0, 19, 8)))));
        assert_eq!(get().lifetime("torch_autocast"), Some((Version(0, 17, 2), None)));
        assert_eq!(get().lifetime("no_such_key"), None);
    }
}
