//! Parses a library's data, and builds a release's schema from it when that is first needed.
//!
//! The data is compiled in, and a test builds every release from it, so the panics here cannot fire for a user.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::children::Children;
use super::{
    Bound, Class, ClassFamily, Conversion, Effect, Facts, FilledBy, HostHandling, Key, KeyId, Library,
    Refused, Schema, SectionFacts, Style, ValueType, Version,
};
use crate::read::{Reader, parse};
use crate::value::{Map, Pair, Value};

const FAMILIES: [(&str, ClassFamily, Option<&str>); 5] = [
    ("builtin", ClassFamily::Builtin, None),
    ("optimizer", ClassFamily::Optimizer, Some("optimizer.params")),
    ("scheduler", ClassFamily::Scheduler, Some("scheduler.params")),
    ("torch_optimizer", ClassFamily::TorchOptimizer, Some("optimizer.params")),
    ("torch_scheduler", ClassFamily::TorchScheduler, Some("scheduler.params")),
];

pub(super) struct Catalog {
    pub releases: Vec<Version>,
    pub generated: Map,
    pub overlay: Map,
    /// Dotted names by id.
    paths: Vec<String>,
    pub ids: HashMap<String, KeyId>,
    /// Names that come from a constructor's signature.
    parameters: Vec<KeyId>,
    schemas: Vec<OnceLock<Schema>>,
}

/// What a section passes down to its keys.
#[derive(Clone, Default)]
struct Inherited {
    style: Style,
    drops_auto: bool,
    needs: Vec<KeyId>,
}

fn rows<'a>(file: &'a Map, table: &str) -> &'a [Pair] {
    file.get(table).and_then(Value::as_map).map_or(&[], Map::entries)
}

fn mentions(value: &Value, name: &str) -> bool {
    value
        .as_list()
        .map_or(value.as_text() == Some(name), |items| items.iter().any(|item| mentions(item, name)))
}

impl Catalog {
    pub fn load(library: &Library) -> Self {
        // The generated data is large and plain JSON, which serde reads in a third of the time.
        let generated: Map = serde_json::from_str(library.generated).expect("the generated data parses");
        let overlay = parse(library.overlay, Reader::MeantJson).expect("the overlay parses").config;
        let versions = generated.get("releases").and_then(Value::as_list).unwrap_or_default();
        let releases: Vec<Version> =
            versions.iter().filter_map(|text| Version::parse(text.as_text()?)).collect();
        let mut catalog = Self {
            schemas: releases.iter().map(|_| OnceLock::new()).collect(),
            releases,
            generated: generated.clone(),
            overlay: overlay.clone(),
            paths: Vec::new(),
            ids: HashMap::default(),
            parameters: Vec::new(),
        };
        let listed = rows(&generated, "keys").iter().chain(rows(&overlay, "keys"));
        for path in library.named_keys.iter().copied().chain(listed.map(|(path, _)| path.as_str())) {
            catalog.enter(path);
        }
        for (name, spans) in rows(&generated, "classes") {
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
            KeyId::numbered(self.paths.len() as u16 - 1)
        })
    }

    fn id(&self, path: &str) -> KeyId {
        *self.ids.get(path).unwrap_or_else(|| panic!("the schema data names {path}, which is no key"))
    }

    pub fn schema(&'static self, library: &'static Library, release: usize) -> &'static Schema {
        self.schemas[release].get_or_init(|| self.build(library, self.releases[release]))
    }

    /// The facts of a key, or `None` if the release does not have it.
    fn facts(&'static self, path: &str, version: Version) -> Option<Facts> {
        let [mut facts, overlay] =
            [&self.generated, &self.overlay].map(|file| Facts::of(file.find(["keys", path]), version));
        let exists = !facts.is_empty()
            || path.is_empty()
            || overlay.is_on("add")
            || self.parameters.contains(self.ids.get(path)?);
        facts.extend(overlay);
        exists.then_some(facts)
    }

    pub fn lifetime(&'static self, path: &str) -> Option<(Version, Option<Version>)> {
        self.ids.get(path)?;
        let reads =
            |version: &Version| self.facts(path, *version).is_some_and(|facts| !facts.is_on("removed"));
        let last = self.releases.iter().rposition(reads)?;
        let first =
            self.releases[..last].iter().rposition(|version| !reads(version)).map_or(0, |gap| gap + 1);
        Some((self.releases[first], self.releases.get(last + 1).copied()))
    }

    /// The releases in which a class arrives or changes.
    pub fn class_arrivals(&self, family: ClassFamily, name: &str) -> impl Iterator<Item = Version> {
        let mut classes = rows(&self.generated, "classes").iter();
        let spans = classes.find(|(dotted, _)| family_of(dotted).1 == family && dotted.last_name() == name);
        let spans = spans.and_then(|(_, spans)| spans.as_list()).unwrap_or_default();
        spans.iter().filter_map(|span| Version::parse(span.child("since")?.as_text()?))
    }

    pub fn boundaries(&self, name: &str) -> Vec<Version> {
        let listed = rows(&self.generated, "keys").iter().chain(rows(&self.overlay, "keys"));
        let named =
            listed.filter(|(path, _)| !name.is_empty() && path.as_str().last_name().starts_with(name));
        let entries =
            named.flat_map(|(_, entries)| entries.as_list().unwrap_or(std::slice::from_ref(entries)));
        // A framework's start-up checks change apart from its keys.
        let routines = rows(&self.generated, "startup").iter().filter_map(|(_, entries)| entries.as_list());
        let checks = routines
            .flatten()
            .filter(|entry| entry.child("steps").is_some_and(|steps| mentions(steps, name)));
        let bounds =
            entries.chain(checks).flat_map(|entry| ["since", "before"].map(|bound| entry.child(bound)));
        bounds.filter_map(|bound| Version::parse(bound?.as_text()?)).collect()
    }

    fn build(&'static self, library: &'static Library, version: Version) -> Schema {
        let mut by_depth: Vec<usize> = (0..self.paths.len()).collect();
        by_depth.sort_by_key(|at| self.paths[*at].len());
        let mut built: Vec<Option<(Key, Inherited)>> = self.paths.iter().map(|_| None).collect();
        for at in by_depth {
            let path = self.paths[at].as_str();
            let parent = self.id(path.section());
            let above = built[parent.index()].as_ref();
            // A section that is only another's alias is generated twice, and is kept under its main name.
            let is_alias = above.is_some_and(|(section, _)| section.child(path.last_name()).is_some());
            let reachable = above
                .is_none_or(|(section, _)| section.exists && section.kind == ValueType::Section)
                && !is_alias;
            let facts = self.facts(path, version).filter(|_| reachable);
            let entry = self.key(KeyId::numbered(at as u16), facts, above);
            if let Some((section, _)) = built[parent.index()].as_mut().filter(|_| entry.0.exists && at != 0) {
                section.section.children.add(entry.0.id, entry.0.name, entry.0.alias);
            }
            built[at] = Some(entry);
        }
        let mut keys: Vec<_> = built.into_iter().flatten().map(|(key, _)| key).collect();
        keys.iter_mut().for_each(|key| key.section.children.put_in_order());
        Schema { library, version, keys, classes: self.classes(version), by_name: OnceLock::new() }
    }

    fn key(
        &'static self,
        id: KeyId,
        facts: Option<Facts>,
        above: Option<&(Key, Inherited)>,
    ) -> (Key, Inherited) {
        let path = self.paths[id.index()].as_str();
        let (exists, facts) = (facts.is_some(), facts.unwrap_or_default());
        let parent = above.map(|(section, _)| section);
        let inherited = above.map(|(_, inherited)| inherited.clone()).unwrap_or_default();
        let ids =
            |fact| facts.list(fact).map(|_| facts.texts(fact).map(|path| self.id(path)).collect::<Vec<_>>());
        let kind = if id == KeyId::ROOT { ValueType::Section } else { kind_named(facts.text("type")) };
        let is_switch = parent.is_some_and(|parent| parent.section.switch == Some(id));
        let needs = ids("needs").unwrap_or(if is_switch { Vec::new() } else { inherited.needs.clone() });
        let switches = ids("switch");
        let style = match (facts.get("pydantic").and_then(Value::as_whole), facts.is_on("exported")) {
            (Some(1), _) => Style::Pydantic1,
            (Some(_), _) => Style::Pydantic2,
            (None, true) => Style::Exported,
            (None, false) => Style::ByHand,
        };
        let (conversion, choices) =
            (self.conversion(id, kind, &facts, &inherited), facts.list("choices").unwrap_or_default());
        let key = Key {
            id,
            has_alias: facts.text("alias").is_some(),
            plain_range: conversion.plain_range(choices),
            path,
            name: path.last_name(),
            parent: self.id(path.section()),
            exists,
            alias: facts.text("alias"),
            removed: facts.is_on("removed"),
            deprecated: facts.is_on("deprecated"),
            sets: facts.text("sets").map(|name| self.id(&format!("{}.{name}", path.section()))),
            kind,
            default: facts.get("default").cloned().unwrap_or_default(),
            choices: choices.to_vec(),
            conversion,
            section: SectionFacts {
                strict: facts.is_on("strict"),
                keeps_auto: facts.is_on("keeps_auto"),
                open: facts.is_on("open") || parent.is_some_and(|parent| parent.section.open),
                counts_when_empty: facts.is_on("counts_when_empty"),
                required: facts.text("required"),
                switch: switches.as_ref().map(|switches| switches[0]),
                children: Children::default(),
                spellings: OnceLock::new(),
            },
            hosts: HostHandling {
                filled_by: match facts.text("filled_by") {
                    Some("both") => FilledBy::Both,
                    Some(_) => FilledBy::Transformers,
                    None => FilledBy::Nobody,
                },
                test_presence: facts.is_on("hosts_test_presence"),
                overwrite: facts.is_on("overwritten_by_hosts"),
            },
            effect: Effect {
                stages: match facts.list("stages") {
                    Some(stages) => stages.iter().filter_map(Value::as_whole).map(|stage| 1 << stage).sum(),
                    None => parent.map_or(Effect::ALL_STAGES, |parent| parent.effect.stages),
                },
                at_stage_0_with: facts.text("at_stage_0_with").map(|other| self.id(other)),
                needs: needs.clone(),
                needs_nvme: facts.is_on("needs_nvme"),
                unused: facts.is_on("unused"),
                requests_feature: facts.is_on("requests_feature"),
            },
            facts,
            derived: OnceLock::new(),
        };
        let drops_auto = matches!(style, Style::Pydantic1 | Style::Pydantic2) && !key.section.keeps_auto;
        (key, Inherited { style, drops_auto, needs: switches.unwrap_or(needs) })
    }

    fn conversion(&self, id: KeyId, kind: ValueType, facts: &Facts, inherited: &Inherited) -> Conversion {
        let style = if facts.is_on("by_hand") { Style::ByHand } else { inherited.style };
        let by_hand = style == Style::ByHand;
        let bound = |fact, inclusive| Some(Bound { limit: facts.get(fact)?.as_number()?, inclusive });
        let defaults_to_null = facts.get("default").is_none_or(Value::is_null);
        let takes_null =
            by_hand && kind != ValueType::Section && defaults_to_null && !self.parameters.contains(&id);
        Conversion {
            style,
            list: facts.is_on("list"),
            one_or_many: facts.is_on("one_or_many"),
            nullable: facts.get("nullable").map_or(takes_null, Value::is_truthy),
            any_case: facts.is_on("any_case"),
            lower: bound("ge", true).or(bound("gt", false)),
            upper: bound("le", true).or(bound("lt", false)),
            nonzero: facts.is_on("nonzero"),
            finite: facts.is_on("finite"),
            exact: facts.is_on("exact"),
            takes_bool: facts.is_on("takes_bool")
                || facts.is_on("through_int")
                || !(facts.is_on("no_bool") || by_hand && kind == ValueType::Int),
            through_int: facts.is_on("through_int"),
            text_passes_while_off: facts.is_on("text_passes_while_off"),
            drops_auto: inherited.drops_auto || facts.is_on("auto_dropped"),
            refused: match facts.get("refused") {
                Some(Value::Text(other)) => Refused::With(self.id(other)),
                Some(_) => Refused::Always,
                None if !by_hand || kind == ValueType::Section => Refused::Always,
                None => Refused::Perhaps,
            },
        }
    }

    fn classes(&'static self, version: Version) -> [Vec<Class>; 5] {
        let mut classes: [Vec<Class>; 5] = Default::default();
        for (dotted, spans) in rows(&self.generated, "classes") {
            let facts = Facts::of(Some(spans), version);
            if facts.is_empty() {
                continue;
            }
            let family = family_of(dotted).1;
            classes[family as usize].push(Class {
                name: dotted.last_name(),
                family,
                required: facts.texts("required").collect(),
                optional: facts.get("optional").and_then(Value::as_map).cloned().unwrap_or_default(),
                zero_tested: facts.is_on("zero_tested"),
            });
        }
        classes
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

fn kind_named(name: Option<&str>) -> ValueType {
    match name.unwrap_or("any") {
        "any" => ValueType::Any,
        "section" => ValueType::Section,
        "map" => ValueType::Map,
        "bool" => ValueType::Bool,
        "int" => ValueType::Int,
        "float" => ValueType::Float,
        "float_or_list" => ValueType::FloatOrList,
        "text" => ValueType::Text,
        "choice" => ValueType::Choice,
        "dtype" => ValueType::Dtype,
        "int_or_text" => ValueType::IntOrText,
        "object" => ValueType::Object,
        "true_or_else" => ValueType::TrueOrElse,
        "three_flags" => ValueType::ThreeFlags,
        "class_names" => ValueType::ClassNames,
        other => panic!("the schema data names the type {other}, which does not exist"),
    }
}

fn family_of(class: &str) -> (&'static str, ClassFamily, Option<&'static str>) {
    FAMILIES.into_iter().find(|(prefix, ..)| *prefix == class.section()).expect("a class has a known family")
}
