//! A JSON Schema of a framework's recipes, for editors. It refuses only what the framework refuses.
//!
//! The choices and the default of each key are offered for completion, whether or not the framework checks the key.

use super::framework::MEGATRON_KEYS;
use super::reading::{scalar, through_flag};
use super::{Framework, Recipe};
use crate::libraries::argparse::{Flag, FlagType, Takes};
use crate::libraries::json_schema::{self, any_of, in_any_case};
use crate::map;
use crate::schema::{Key, KeyId, Schema, ValueType, exported};
use crate::value::{Map, Value};

/// Text that Python may read as a number. YAML readers differ on whether `1e-4` is such text or a number.
const NUMBER: &str = r"^\s*[-+]?([0-9_.]+([eE][-+]?[0-9]+)?|[iI][nN][fF].*|[nN][aA][nN])\s*$";
const INTEGER: &str = r"^\s*[-+]?[0-9_]+(\.0*)?\s*$";
/// What OmegaConf fills in before the framework sees it.
const INTERPOLATION: &str = r"\$\{";
const WORDS_FOR_FLAGS: [&str; 12] = ["true", "t", "yes", "y", "on", "1", "false", "f", "no", "n", "off", "0"];

/// `recipe` is an empty one. `trl` is the release whose classes a recipe of the kind `Trl` may be for.
pub fn json_schema(mut recipe: Recipe, trl: Option<&'static Schema>) -> Map {
    let mut keys: Vec<&'static Key> = recipe.keys().collect();
    keys.extend(trl.into_iter().flat_map(Schema::keys).filter(|key| key.parent != KeyId::ROOT));
    if recipe.framework == Framework::Swift {
        // A recipe does not say which command it is for.
        for command in ["pt", "rlhf"] {
            recipe.command = command;
            keys.extend(recipe.keys());
        }
    }
    keys.sort_by_key(|key| key.name);
    let properties = keys.chunk_by(|one, other| one.name == other.name).flat_map(|namesakes| {
        let described = Value::from(property(&recipe, namesakes));
        [Some(namesakes[0].name), namesakes[0].alias]
            .into_iter()
            .flatten()
            .map(move |name| (name, described.clone()))
    });
    let mut properties: Map = properties.collect();
    if recipe.release_has("takes_recipe_first") {
        properties =
            properties.with("ENV", Some(map! {"description" => "Variables of the environment."}.into()));
    }

    let release = recipe.schema().or(trl).unwrap_or(recipe.trainer_schema);
    let mut title = format!("{} {} recipe", release.library.title, release.version);
    if recipe.framework != Framework::Axolotl {
        title += &format!(", with Transformers {}", recipe.trainer_schema.version);
    }
    let head = json_schema::head(title).merge(&map! {"type" => "object"});
    match recipe.framework {
        // Axolotl drops a key that it does not know, and a program that uses TRL may have any.
        Framework::Axolotl | Framework::Trl => head.merge(&map! {"properties" => properties}),
        Framework::LlamaFactory | Framework::Swift => head.merge(&map! {
            "if" => takes_any_key(&recipe),
            "else" => map! {"properties" => properties, "additionalProperties" => false},
        }),
    }
}

/// A recipe for Megatron, or one that tells ms-swift to pass over what it does not know.
fn takes_any_key(recipe: &Recipe) -> Map {
    let has = |name: &str| map! {"required" => vec![name.into()]};
    let for_megatron = MEGATRON_KEYS.into_iter().filter(|name| recipe.key(name).is_none()).map(has);
    let lenient = recipe
        .key("ignore_args_error")
        .map(|key| has(key.name).merge(&map! {"properties" => map! {key.name => map! {"const" => true}}}));
    any_of(for_megatron.chain(lenient).collect())
}

/// One name, which several commands or classes may each declare in their own way.
fn property(recipe: &Recipe, namesakes: &[&'static Key]) -> Map {
    let mut forms = distinct(namesakes.iter().flat_map(|key| accepted(recipe, key)));
    forms.extend(recipe.release_has("reads_with_omegaconf").then(|| text_like(INTERPOLATION)));
    let takes_anything = forms.iter().any(Map::is_empty);

    let first = namesakes[0];
    let examples = match first.kind {
        ValueType::Bool => vec![true.into(), false.into()],
        _ => distinct(namesakes.iter().flat_map(|key| key.choices.iter().cloned())),
    };
    let has_one_default =
        !first.default.is_null() && namesakes.iter().all(|key| key.default == first.default);
    let described = map! {"description" => format!("Takes {}.", first.expectation())}
        .with("examples", (!examples.is_empty() && !first.conversion.list).then(|| examples.into()))
        .with("default", has_one_default.then(|| first.default.clone()));
    if takes_anything { described } else { described.merge(&any_of(forms)) }
}

/// The forms that the framework lets a value have. An empty one stands for any value.
fn accepted(recipe: &Recipe, key: &'static Key) -> Vec<Map> {
    let is_own = recipe.own_key(key.name).is_some();
    match (recipe.framework, Flag::of_key(key)) {
        (Framework::Axolotl, _) => through_pydantic(key),
        (Framework::Swift, Some(flag)) => written_out_as_words(flag),
        // LLaMA-Factory takes values as they are. It picks its trainer by this one, and the Trainer computes with numbers.
        (Framework::LlamaFactory, _) if key.name == "stage" => json_schema::forms(key),
        (Framework::LlamaFactory, Some(flag)) if !is_own && flag.flag_type != FlagType::Bool => {
            with_text_converted(flag)
        }
        (Framework::Trl, Some(flag)) => with_text_converted(flag),
        _ => vec![Map::default()],
    }
}

/// pydantic also takes a number in quotes, and a word or a digit for a flag.
fn through_pydantic(key: &Key) -> Vec<Map> {
    let mut forms = json_schema::forms(key);
    match key.kind {
        _ if !key.choices.is_empty() => {}
        ValueType::Int => forms.extend([text_like(INTEGER), of_type("boolean")]),
        ValueType::Float => forms.extend([text_like(NUMBER), of_type("boolean")]),
        ValueType::Bool => forms.extend(stand_ins_for_flags()),
        _ => {}
    }
    if key.conversion.list {
        forms = vec![of_type("array").merge(&map! {"items" => any_of(forms)})];
        forms.extend(key.conversion.one_or_many.then(|| of_type("string")));
    }
    forms.extend(key.default.is_auto().then(|| map! {"const" => "auto"}));
    forms.extend(key.conversion.nullable.then(|| of_type("null")));
    forms
}

/// ms-swift writes a value out after its flag: a list as several words, and a section as JSON.
fn written_out_as_words(flag: &Flag) -> Vec<Map> {
    let mut forms = match flag.flag_type {
        _ if !flag.choices.is_empty() => {
            let words = flag.choices.iter().map(exported::text);
            let spellings = words.flat_map(|word| [scalar(&word), Value::from(word.as_str())]);
            let all = flag.choices.iter().cloned().chain(spellings).chain([Value::Null]);
            vec![map! {"enum" => distinct(all.filter(|value| through_flag(flag, value).is_ok()))}]
        }
        FlagType::Int => vec![of_type("integer"), text_like(INTEGER)],
        FlagType::Float => vec![of_type("number"), text_like(NUMBER)],
        FlagType::Bool => [of_type("boolean")].into_iter().chain(stand_ins_for_flags()).collect(),
        FlagType::NonEmpty | FlagType::Dict | FlagType::Text => {
            vec![map! {"not" => of_type("array")}]
        }
    };
    let most_words = (!matches!(flag.takes, Takes::Some | Takes::Any)).then(|| 1.into());
    let list = of_type("array").merge(&map! {"items" => any_of(forms.clone())}).with("maxItems", most_words);
    forms.extend([list, of_type("object")]);
    forms
}

/// Only text is converted, and so only text can be refused. Any other value is handed on as it is.
fn with_text_converted(flag: &Flag) -> Vec<Map> {
    let pattern = match flag.flag_type {
        FlagType::Int | FlagType::Float => NUMBER.to_owned(),
        FlagType::Bool => in_any_case(&WORDS_FOR_FLAGS.map(Value::from)),
        FlagType::NonEmpty | FlagType::Dict | FlagType::Text => return vec![Map::default()],
    };
    vec![map! {"pattern" => pattern}]
}

fn stand_ins_for_flags() -> [Map; 2] {
    [text_like(&in_any_case(&WORDS_FOR_FLAGS.map(Value::from))), map! {"enum" => vec![0.into(), 1.into()]}]
}

fn of_type(name: &str) -> Map {
    map! {"type" => name}
}

fn text_like(pattern: &str) -> Map {
    map! {"type" => "string", "pattern" => pattern}
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
