//! Changes to a whole text: making it strict JSON, and dropping repeated keys.

use trainconf_syntax::Value;
use trainconf_syntax::edit::{drop_duplicates, has_comments, strict_json};
use trainconf_syntax::read::{Reader, parse};

use crate::support::{assert_snapshot_for_python, read, recorded};

#[test]
fn strict_json_keeps_the_layout() {
    for (before, after, commented) in [
        ("{\n  \"a\": 5e8,\n  \"b\": [1, 2,],\n}\n", "{\n  \"a\": 5e8,\n  \"b\": [1, 2]\n}\n", false),
        ("{'a': True, 'b': None, c: False}", r#"{"a": true, "b": null, "c": false}"#, false),
        ("{\n  \"a\": 1\n  \"b\": \"// #\"\n}", "{\n  \"a\": 1,\n  \"b\": \"// #\"\n}", false),
        (
            "{\n  \"a\": auto,\n  \"b\": {\"c\": cpu}\n}",
            "{\n  \"a\": \"auto\",\n  \"b\": {\"c\": \"cpu\"}\n}",
            false,
        ),
        ("a: x # y\nb: '''\n   z\n   '''\n", "{\n   \"a\": \"x # y\",\n   \"b\": \"z\"\n}\n", false),
        ("# top\n{\n  // above\n  \"a\": /* in */ 1, // by\n}", "{\n  \"a\": 1\n}", true),
        ("{\"a\": 1\r\n  \"a\": 2 # by\r\n}", "{\"a\": 1,\r\n  \"a\": 2\r\n}", true),
    ] {
        assert_eq!(strict_json(before).unwrap(), after);
        assert_eq!(strict_json(after).unwrap(), after);
        assert_eq!(has_comments(before), commented, "{before}");
    }
}

#[test]
fn strict_json_of_what_hjson_wrote() {
    let mut converted: Vec<Value> = Vec::new();
    for [text, verdicts] in recorded("generated") {
        if verdicts.child("hjson").is_none() || verdicts.child("json").is_some() {
            continue;
        }
        let text = text.as_text().unwrap();
        let Ok(meant) = parse(text, Reader::MeantJson) else {
            assert!(strict_json(text).is_err(), "{text}");
            continue;
        };
        let strict = strict_json(text).unwrap();
        assert_eq!(read(&strict, Reader::StrictJson), meant.config, "{text}");
        converted.push(vec![strict.into(), meant.config.into()].into());
    }
    assert_snapshot_for_python("made_strict", &converted);
}

#[test]
fn the_last_of_repeated_keys_stays() {
    for (reader, before, after) in [
        (
            Reader::StrictJson,
            "{\n  \"a\": 1,\n  \"b\": 2,\n  \"a\": 3,\n  \"a\": 4\n}",
            "{\n  \"b\": 2,\n  \"a\": 4\n}",
        ),
        (Reader::StrictJson, r#"{"a": {"b": 1, "b": 2}, "a": [{"c": 1, "c": 2}]}"#, r#"{"a": [{"c": 2}]}"#),
        (Reader::Hjson, "{\n  # why\n  a: x\n  a: y\n}", "{\n  # why\n  a: y\n}"),
        (Reader::PyYaml, "a:\n  b: 1\nc: 2\na:\n  d: 1\n  d: 2\n", "c: 2\na:\n  d: 2\n"),
    ] {
        assert_eq!(drop_duplicates(before, reader).unwrap(), after);
    }
}
