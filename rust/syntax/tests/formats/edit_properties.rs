//! The editor against a plain model, on texts that the real libraries laid out.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, TestRng, TestRunner};
use trainconf_syntax::edit::{Edit, apply, rewrite};
use trainconf_syntax::path::KeyPath;
use trainconf_syntax::read::Reader;
use trainconf_syntax::value::Text;
use trainconf_syntax::{Map, Value, write};

use crate::support::{assert_snapshot_for_python, read, reader_for, recorded};

/// The text after the edits, which must hold what is expected.
fn checked_rewrite(text: &str, reader: Reader, edits: &[Edit], expected: &Map) -> String {
    assert_eq!(&apply(&read(text, reader), edits).unwrap(), expected, "{edits:?} on {text:?}");
    assert_eq!(rewrite(text, reader, &[]).unwrap(), text);
    let edited =
        rewrite(text, reader, edits).unwrap_or_else(|error| panic!("{edits:?} on {text:?}: {error}"));
    assert_eq!(&read(&edited, reader), expected, "{edits:?} on {text:?}");
    edited
}

fn recorded_edit(row: &Value) -> Edit {
    let path = |steps: &Value| steps.as_list().unwrap().iter().map(|step| step.as_text().unwrap()).collect();
    let [action, at, operand] = row.as_list().unwrap() else { panic!("{row} is no edit") };
    match action.as_text().unwrap() {
        "set" => Edit::Set(path(at), operand.clone()),
        "remove" => Edit::Remove(path(at)),
        _ => Edit::Move(path(at), path(operand)),
    }
}

#[test]
fn recorded_edits_give_what_python_gave() {
    let rewritten = |[parser, text, edits, expected]: [Value; 4]| {
        let edits: Vec<_> = edits.as_list().unwrap().iter().map(recorded_edit).collect();
        let reader = reader_for(parser.as_text().unwrap());
        checked_rewrite(text.as_text().unwrap(), reader, &edits, expected.as_map().unwrap()).into()
    };
    assert_snapshot_for_python("edited", &recorded("edits").into_iter().map(rewritten).collect::<Vec<_>>());
}

/// The model: the config with a value put at a path, or taken from it.
fn with(config: &Map, steps: &[Text], value: Option<&Value>) -> Map {
    let (key, rest) = steps.split_first().unwrap();
    let inner = config.get(key).and_then(Value::as_map).cloned().unwrap_or_default();
    let value = if rest.is_empty() { value.cloned() } else { Some(with(&inner, rest, value).into()) };
    let others = config.iter().filter(|(name, _)| name != key).cloned();
    others.chain(value.map(|value| (key.clone(), value))).collect()
}

/// The root, and then the path of each key whose value is wanted.
fn paths(config: &Map, wanted: fn(&Value) -> bool) -> Vec<KeyPath> {
    let mut found = vec![KeyPath::root()];
    for (key, value) in config.iter().filter(|(_, value)| wanted(value)) {
        let inner = paths(&value.as_map().cloned().unwrap_or_default(), wanted);
        found.extend(
            inner.iter().map(|path| [key].into_iter().chain(path.steps()).cloned().collect::<KeyPath>()),
        );
    }
    found
}

/// What is drawn for one edit. It becomes valid only against a config.
#[derive(Clone, Debug)]
struct Draw {
    action: u8,
    key: Index,
    section: Index,
    deeper: Vec<&'static str>,
    value: Value,
}

impl Draw {
    /// The edit, which is also made on the model.
    fn edit(&self, model: &mut Map, fresh_key: &str) -> Edit {
        let below = |path: &KeyPath| self.deeper.iter().fold(path.clone(), |path, key| path.child(*key));
        let path = self.key.get(&paths(model, |_| true)).clone();
        if self.action == 0 || path == KeyPath::root() {
            let path = Some(below(&path)).filter(|path| *path != KeyPath::root()).unwrap_or(fresh_key.into());
            *model = with(model, path.steps(), Some(&self.value));
            return Edit::Set(path, self.value.clone());
        }
        let value = model.find(path.steps()).cloned();
        *model = with(model, path.steps(), None);
        if self.action == 1 {
            return Edit::Remove(path);
        }
        let target =
            below(&self.section.get(&paths(model, |value| value.as_map().is_some())).child(fresh_key));
        *model = with(model, target.steps(), value.as_ref());
        Edit::Move(path, target)
    }
}

#[rustfmt::skip]
const LOOKALIKES: &[&str] = &[
    "", " ", "auto", "no", "on", "y", "null", "None", "True", "true", "~", "<<", "=", "-", "- a", "? a", "1e-4", "1.0",
    "010", "0x1f", "1_000", "1:30", "2024-01-02", ".inf", "NaN", "Infinity", "-0", "a: b", "a #b", "a,b", "// c",
    "/* c */", "'''", "'", "\"", "\\", "{", "]", "&a", "*a", "!a", "%a", "|", "a\nb", "\r", "\t", "\0", "\x1b[31m",
    "\x7f", "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}", "\u{ffff}", "é", "😀",
];

fn keys() -> impl Strategy<Value = &'static str> {
    select(&["a", "b", "c", "d"][..])
}

fn sections(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Map> {
    vec((keys(), values), 0..=4).prop_map(Map::from_iter)
}

fn values() -> impl Strategy<Value = Value> {
    use proptest::num::f64::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
    let leaves = prop_oneof![
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => prop_oneof![-3..=3i64, any::<i64>()].prop_map(Value::Int),
        1 => (POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO).prop_map(Value::Float),
        1 => select(vec![1e-4, 5e8, 1.0, 1e22, 2f64.powi(63)]).prop_map(Value::Float),
        3 => select(LOOKALIKES).prop_map(Value::from),
        1 => vec(any::<char>(), 0..=8).prop_map(|letters| String::from_iter(letters).into()),
    ];
    leaves.prop_recursive(3, 8, 4, |inner| {
        prop_oneof![vec(inner.clone(), 0..=3).prop_map(Value::from), sections(inner).prop_map(Value::from)]
    })
}

fn assert_edits_follow_the_model(cases: u32, texts: impl Strategy<Value = (Reader, String)>) {
    let draws = (0..3u8, any::<Index>(), any::<Index>(), vec(keys(), 0..=2), values())
        .prop_map(|(action, key, section, deeper, value)| Draw { action, key, section, deeper, value });
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    let seeded = TestRng::deterministic_rng(config.rng_algorithm);
    let outcome = TestRunner::new_with_rng(config, seeded).run(
        &(texts, vec(draws, 1..=4)),
        |((reader, text), draws)| {
            let mut model = read(&text, reader);
            let edits: Vec<_> = draws
                .iter()
                .enumerate()
                .map(|(at, draw)| draw.edit(&mut model, &format!("new{at}")))
                .collect();
            checked_rewrite(&text, reader, &edits, &model);
            Ok(())
        },
    );
    outcome.unwrap();
}

#[test]
fn any_edits_of_the_libraries_layouts() {
    let text = |[parser, text, ..]: [Value; 4]| {
        (reader_for(parser.as_text().unwrap()), text.as_text().unwrap().to_owned())
    };
    assert_edits_follow_the_model(2400, select(recorded("edits").into_iter().map(text).collect::<Vec<_>>()));
}

#[test]
fn any_edits_of_a_saved_file() {
    let readers = select(
        &[Reader::StrictJson, Reader::Hjson, Reader::MeantJson, Reader::PyYaml, Reader::MeantYaml][..],
    );
    let saved =
        |(reader, config): (Reader, Map)| (reader, write::document(&config, reader.format()).unwrap());
    assert_edits_follow_the_model(600, (readers, sections(values())).prop_map(saved));
}
