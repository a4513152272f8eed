//! A JSON Schema of a release's config, for editors.
//!
//! It describes how a file is best written. What depends on several keys, and the odd spellings that DeepSpeed
//! converts, are left to `check`.

use std::sync::LazyLock;

use crate::libraries::deepspeed::keys;
use crate::libraries::json_schema::{self, any_of, forms};
use crate::map;
use crate::read::{Reader, parse};
use crate::schema::{ClassFamily, FilledBy, Key, Schema, ValueType};
use crate::text::listing;
use crate::value::{Map, Value};

static DESCRIPTIONS: LazyLock<Map> = LazyLock::new(|| {
    let text = include_str!("../../../data/deepspeed/descriptions.hjson");
    parse(text, Reader::MeantJson).expect("the descriptions are compiled in, and a test parses them").config
});

/// The JSON Schema of a release, in draft 7, which editors support best.
pub fn json_schema(schema: &Schema) -> Map {
    let head = json_schema::head(format!("DeepSpeed {} config", schema.version));
    let link = map! {"description" => "Tells an editor where this schema is. DeepSpeed ignores it.", "type" => "string"};
    head.merge(&section(schema, schema.key(keys::ROOT), true))
        .merge(&map! {"properties" => map! {"$schema" => link}})
}

/// `seen` is false under an alias, where the hosts fill nothing.
fn section(schema: &Schema, key: &Key, seen: bool) -> Map {
    let names = key.children().map(|id| schema.key(id)).flat_map(|child| {
        [Some((child.name, seen)), child.alias.map(|alias| (alias, false))]
            .into_iter()
            .flatten()
            .map(move |(name, seen)| (name, property(schema, child, seen)))
    });
    let described = map! {"type" => "object", "properties" => names.collect::<Map>()};
    match (key.section.open, key.section.strict) {
        (true, _) => described,
        (false, true) => described.merge(&map! {"additionalProperties" => false}),
        (false, false) => described.merge(&map! {
            "patternProperties" => json_schema::comment_keys(),
            "additionalProperties" => false,
        }),
    }
}

fn property(schema: &Schema, key: &Key, seen: bool) -> Map {
    let mut property = map! {"description" => description(schema, key)};
    if key.removed {
        return property.merge(&map! {"deprecated" => true, "not" => Map::default()});
    }
    let has_default = !matches!(key.kind, ValueType::Section | ValueType::Object)
        && key.default.as_number().is_none_or(f64::is_finite);
    let notes = [
        ("default", Some(key.default.clone()).filter(|default| has_default && !default.is_null())),
        ("deprecated", key.deprecated.then_some(true.into())),
        ("examples", class_names(schema, key)),
    ];
    property = property.merge(&notes.into_iter().filter_map(|(name, note)| Some((name, note?))).collect());
    let mut forms = match key.kind {
        ValueType::Section => vec![section(schema, key, seen)],
        _ if key.conversion.list => vec![map! {"type" => "array", "items" => any_of(forms(key))}],
        _ => forms(key),
    };
    if key.id == keys::ZERO {
        forms.push(map! {"type" => "boolean", "deprecated" => true});
    }
    if key.conversion.nullable {
        forms.push(map! {"type" => "null"});
    }
    if seen && key.hosts.filled_by != FilledBy::Nobody || key.hosts.overwrite || key.default.is_auto() {
        forms.push(map! {"const" => "auto"});
    }
    property.merge(&any_of(forms))
}

fn class_names(schema: &Schema, key: &Key) -> Option<Value> {
    let family = match key.id {
        keys::OPTIMIZER_TYPE => ClassFamily::Builtin,
        keys::SCHEDULER_TYPE => ClassFamily::Scheduler,
        _ => return None,
    };
    Some(schema.class_names(family).into_iter().map(Value::from).collect::<Vec<_>>().into())
}

/// What a key is for, followed by what the schema knows of it in this release.
fn description(schema: &Schema, key: &Key) -> String {
    let endings = key.path.match_indices('.').map(|(at, _)| format!("*{}", &key.path[at..]));
    let written = [key.path.to_owned()].into_iter().chain(endings).find_map(|name| DESCRIPTIONS.get(&name));
    let mut sentences: Vec<String> =
        written.and_then(Value::as_text).map(str::to_owned).into_iter().collect();
    if key.removed {
        sentences.push("This release refuses the key.".to_owned());
    } else if let Some(new) = key.sets {
        sentences.push(format!("Deprecated: write {}.", schema.key(new).path));
    } else if key.effect.unused {
        sentences.push("This release does nothing with it.".to_owned());
    } else if key.effect.stages != crate::schema::Effect::ALL_STAGES && key.effect.at_stage_0_with.is_none() {
        let stages = key.effect.stage_numbers();
        sentences.push(format!("Only at ZeRO stage {}.", listing(stages, "or")));
    }
    sentences.join(" ")
}
