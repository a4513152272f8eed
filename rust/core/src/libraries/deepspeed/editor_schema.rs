//! A JSON Schema of a release's config, for editors.
//!
//! It describes how a file is best written. What depends on several keys, and the odd spellings that DeepSpeed
//! converts, are left to `check`.

use std::sync::LazyLock;

use crate::libraries::deepspeed::keys;
use crate::map;
use crate::read::{Reader, parse};
use crate::schema::{ClassFamily, DTYPE_SPELLINGS, FilledBy, Key, Schema, ValueType};
use crate::text::listing;
use crate::value::{Map, Value, whole};

static DESCRIPTIONS: LazyLock<Map> = LazyLock::new(|| {
    let text = include_str!("../../../data/deepspeed/descriptions.hjson");
    parse(text, Reader::MeantJson).expect("the descriptions are compiled in, and a test parses them").config
});

/// The JSON Schema of a release, in draft 7, which editors support best.
pub fn json_schema(schema: &Schema) -> Map {
    let head = map! {
        "$schema" => "http://json-schema.org/draft-07/schema#",
        "title" => format!("DeepSpeed {} config", schema.version),
    };
    let link = map! {"description" => "Tells an editor where this schema is. DeepSpeed ignores it.", "type" => "string"};
    head.merge(&section(schema, schema.key(keys::ROOT), true))
        .merge(&map! {"properties" => map! {"$schema" => link}})
}

/// `seen` is false under an alias, where the hosts fill nothing.
fn section(schema: &Schema, key: &Key, seen: bool) -> Map {
    let names = key.children().into_iter().map(|id| schema.key(id)).flat_map(|child| {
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
            "patternProperties" => map! {"^_" => map! {"description" => "A comment."}},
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

fn any_of(mut forms: Vec<Map>) -> Map {
    if forms.len() == 1 || forms[0].is_empty() {
        return forms.swap_remove(0);
    }
    map! {"anyOf" => forms.into_iter().map(Value::Map).collect::<Vec<_>>()}
}

/// The forms that one value of a key may take. There is at least one.
fn forms(key: &Key) -> Vec<Map> {
    let of_type = |name: &str| map! {"type" => name};
    let number = |name| of_type(name).merge(&range(key));
    if !key.choices.is_empty() {
        let mut forms = vec![map! {"enum" => key.choices.clone()}];
        forms.extend(
            key.conversion
                .any_case
                .then(|| map! {"type" => "string", "pattern" => in_any_case(&key.choices)}),
        );
        forms.extend(
            (key.conversion.takes_bool && key.choices == [0.into(), 1.into()]).then(|| of_type("boolean")),
        );
        return forms;
    }
    match key.kind {
        ValueType::Any | ValueType::Choice => vec![Map::default()],
        ValueType::Section | ValueType::Map => vec![of_type("object")],
        ValueType::Bool | ValueType::TrueOrElse => vec![of_type("boolean")],
        ValueType::Int => vec![number("integer")],
        ValueType::Float => vec![number("number")],
        ValueType::FloatOrList => {
            vec![number("number"), map! {"type" => "array", "items" => number("number")}]
        }
        ValueType::ThreeFlags => vec![map! {"type" => "array", "minItems" => 3}],
        ValueType::Text | ValueType::ClassNames => vec![of_type("string")],
        ValueType::IntOrText => vec![number("integer"), of_type("string")],
        ValueType::Dtype => {
            vec![map! {"enum" => DTYPE_SPELLINGS.concat().into_iter().map(Value::from).collect::<Vec<_>>()}]
        }
        ValueType::Object => vec![map! {"not" => Map::default()}],
    }
}

fn range(key: &Key) -> Map {
    let ends = [
        (key.conversion.lower, "minimum", "exclusiveMinimum"),
        (key.conversion.upper, "maximum", "exclusiveMaximum"),
    ];
    let ends = ends.into_iter().filter_map(|(end, inclusive, exclusive)| {
        let end = end.filter(|end| end.limit.is_finite())?;
        let limit = whole(end.limit).map_or(Value::Float(end.limit), Value::Int);
        Some((if end.inclusive { inclusive } else { exclusive }, limit))
    });
    ends.chain(key.conversion.nonzero.then(|| ("not", map! {"const" => 0}.into()))).collect()
}

/// JSON Schema's patterns have no flag for case.
fn in_any_case(choices: &[Value]) -> String {
    let either = |c: char| format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase());
    let words =
        choices.iter().filter_map(Value::as_text).map(|word| word.chars().map(either).collect::<String>());
    format!("^({})$", words.collect::<Vec<_>>().join("|"))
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
