//! A JSON Schema of a release's launcher file, for editors. It describes how a file for a cluster is best written.

use super::{Launcher, LauncherRun};
use crate::finding::Holder;
use crate::libraries::json_schema;
use crate::map;
use crate::schema::{Key, Schema, ValueType};
use crate::value::Map;

pub fn json_schema(schema: &'static Schema) -> Map {
    let layout = Launcher::new(schema, Holder::Mapping, &Map::default(), None, LauncherRun::default());
    let property = |key: &'static Key| match key.kind {
        ValueType::Section => (key.name, section(&layout, key)),
        _ => (key.name, argument(key)),
    };
    json_schema::head(format!("Accelerate {} launcher config", schema.version)).merge(&map! {
        "type" => "object",
        "required" => vec!["distributed_type".into()],
        "properties" => layout.top_level_keys().map(property).collect::<Map>(),
        "additionalProperties" => false,
    })
}

fn section(layout: &Launcher, section: &'static Key) -> Map {
    let prefix = section.facts.text("prefix").unwrap_or_default();
    let names = layout.keys_under(section).flat_map(|key| {
        [key.name, key.name.strip_prefix(prefix).unwrap_or(key.name)].map(|name| (name, argument(key)))
    });
    let read_when =
        section.facts.text("when_in_words").map(|words| ("description", format!("Read only if {words}.")));
    read_when.into_iter().collect::<Map>().merge(&map! {
        "type" => vec!["object".into(), "null".into()],
        "properties" => names.collect::<Map>(),
        "patternProperties" => json_schema::comment_keys(),
        "additionalProperties" => false,
    })
}

fn argument(key: &Key) -> Map {
    let mut forms = json_schema::forms(key);
    forms.extend(key.facts.is_on("takes_auto").then(|| map! {"const" => "auto"}));
    forms.extend(
        key.facts.text("or_on_hub").map(|part| map! {"type" => "string", "pattern" => format!("/.*{part}")}),
    );
    forms.extend(key.conversion.nullable.then(|| map! {"type" => "null"}));
    let flag = key.facts.texts("flags").find(|flag| flag.starts_with("--"));
    let overridden = flag.map(|flag| ("description", format!("The flag {flag} overrides it.")));
    overridden.into_iter().collect::<Map>().merge(&json_schema::any_of(forms))
}
