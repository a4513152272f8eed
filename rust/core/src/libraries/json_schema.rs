//! The parts of a JSON Schema that describe any library's keys.

use crate::map;
use crate::schema::{DTYPE_SPELLINGS, Key, ValueType};
use crate::value::{Map, Value, whole};

/// The start of a schema in draft 7, which editors support best.
pub fn head(title: String) -> Map {
    map! {"$schema" => "http://json-schema.org/draft-07/schema#", "title" => title}
}

/// The `patternProperties` that allow a key which starts with `_`.
pub fn comment_keys() -> Map {
    map! {"^_" => map! {"description" => "A comment."}}
}

pub fn any_of(mut forms: Vec<Map>) -> Map {
    if forms.len() == 1 || forms[0].is_empty() {
        return forms.swap_remove(0);
    }
    map! {"anyOf" => forms.into_iter().map(Value::Map).collect::<Vec<_>>()}
}

/// The forms that one value of a key may take. There is at least one.
pub fn forms(key: &Key) -> Vec<Map> {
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
pub fn in_any_case(choices: &[Value]) -> String {
    let either = |c: char| format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase());
    let words =
        choices.iter().filter_map(Value::as_text).map(|word| word.chars().map(either).collect::<String>());
    format!("^({})$", words.collect::<Vec<_>>().join("|"))
}
