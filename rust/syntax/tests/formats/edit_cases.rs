//! The exact text that edits give, in the layouts that people write.

use trainconf_syntax::edit::rewrite;
use trainconf_syntax::read::Reader;

use crate::support::edit;

/// The text before, the edits, and the text after.
type Case = (&'static str, &'static [&'static str], &'static str);

const JSON_CASES: &[Case] = &[
    ("{\n    \"a\": 1,\n    \"b\": 2\n}\n", &["a=1.0"], "{\n    \"a\": 1.0,\n    \"b\": 2\n}\n"),
    ("{\n    \"a\": 1,\n    \"b\": 2\n}\n", &["~b"], "{\n    \"a\": 1\n}\n"),
    ("{\n    \"a\": 1,\n    \"b\": 2\n}\n", &["~a", "~b"], "{}\n"),
    ("{\n    \"a\": 1,\n    \"b\": 2\n}\n", &["a>c"], "{\n    \"c\": 1,\n    \"b\": 2\n}\n"),
    ("{\n\t\"a\": 1\n}", &["b.c=[1, 2]"], "{\n\t\"a\": 1,\n\t\"b\": {\n\t\t\"c\": [1, 2]\n\t}\n}"),
    ("{\n  \"a\": {},\n  \"b\": 2\n}", &["b>a.b"], "{\n  \"a\": {\n    \"b\": 2\n  }\n}"),
    ("{\n  \"a\": 1,\n\n  \"b\": 2,\n\n  \"c\": 3\n}", &["~b"], "{\n  \"a\": 1,\n\n  \"c\": 3\n}"),
    ("{\n  \"a\": 1,\n\n  \"b\": 2,\n\n  \"c\": 3\n}", &["~a", "~c"], "{\n  \"b\": 2\n}"),
    (r#"{"a": 1, "b": 2}"#, &["~a", "c.d=null"], r#"{"b": 2, "c": {"d": null}}"#),
    (r#"{ "a": 1, "b": 2 }"#, &["~a"], r#"{ "b": 2 }"#),
    (r#"{"a":1}"#, &[r#"b.c="x""#], r#"{"a":1,"b":{"c":"x"}}"#),
    (r#"{"a": [1, 2, 3]}"#, &["~a.0", "a.1=5e8"], r#"{"a": [2, 500000000.0]}"#),
    ("{}\n", &["a=1"], "{\n  \"a\": 1\n}\n"),
    (r#"{"a": 1, "b": 2, "a": 3}"#, &["~a"], r#"{"b": 2}"#),
    (r#"{"a": 1, "b": 2, "a": 3}"#, &["a>c"], r#"{"b": 2, "c": 3}"#),
];

const HJSON_CASES: &[Case] = &[
    ("{\n  \"a\": True,\n  \"b\": 2\n}", &["a=true"], "{\n  \"a\": true,\n  \"b\": 2\n}"),
    ("{\n  \"a\": 1, // one\n}", &["b=2"], "{\n  \"a\": 1, // one\n  \"b\": 2,\n}"),
    ("{\n  \"a\": 1 // one\n}", &["b=2"], "{\n  \"a\": 1, // one\n  \"b\": 2\n}"),
    ("{\n  \"a\": 1, // one\n  \"b\": 2}", &["~b"], "{\n  \"a\": 1 // one\n}"),
    ("{\n  // above\n  \"a\": 1, // beside\n  \"b\": 2\n}", &["~a"], "{\n  // above\n  \"b\": 2\n}"),
    (
        "{\n  /* above\n     it */\n  \"a\": 5e8, # beside\n  \"z\": {\n    \"b\": 2\n  }\n}",
        &["a>z.c"],
        "{\n  \"z\": {\n    \"b\": 2,\n    /* above\n       it */\n    \"c\": 5e8 # beside\n  }\n}",
    ),
    ("{\n  a: cpu\n  b: x\n}", &[r#"a="nvme""#, r#"b="1""#, "c=3"], "{\n  a: nvme\n  b: \"1\"\n  c: 3\n}"),
    ("a: 1\nb: x\n", &["c.d=1"], "a: 1\nb: x\nc: {\n  d: 1\n}\n"),
    ("{'a': 'x'}", &[r#"a="y""#, r#"b="z""#], "{'a': 'y', 'b': 'z'}"),
    ("{\n  a: x\n  b: {c: 1}\n}", &["a>b.a"], "{\n  b: {c: 1, a: x\n  }\n}"),
];

const YAML_CASES: &[Case] = &[
    ("a: 1e-4  # rate\n", &["a=0.0001"], "a: 0.0001  # rate\n"),
    ("a: 1e-8\nb: True\n", &["a=1e-8", "b=true"], "a: 1.0e-8\nb: true\n"),
    ("a: no\nb: 'x'\nc: \"x\"\n", &[r#"a="no""#, r#"b="y""#, r#"c="z""#], "a: \"no\"\nb: 'y'\nc: \"z\"\n"),
    ("a:\nb:  # none\n", &["a=1", "b.c=2"], "a: 1\nb:  # none\n  c: 2\n"),
    ("a: 1", &[r#"b="x""#], "a: 1\nb: x"),
    ("a: {}\n", &["a.b=1"], "a:\n  b: 1\n"),
    ("a:  # why\n    b: 1\nc: 2\n", &["~a.b"], "a: {}  # why\nc: 2\n"),
    ("a:\n    b: 1\nc: 2\n", &["a=3", "d.e=[1]"], "a: 3\nc: 2\nd:\n    e: [1]\n"),
    (
        "---\n# top\n\n# above\na: 1 # by\nz:\n  b: 2\n",
        &["a>z.a"],
        "---\n# top\n\nz:\n  b: 2\n  # above\n  a: 1 # by\n",
    ),
    (
        "z:\n  a:\n  - 1\n  - 2\n  b: |\n    text\n",
        &["z.a>a", "z.b>b"],
        "z: {}\na:\n- 1\n- 2\nb: |\n  text\n",
    ),
    ("a:\n- b: 1\n  c: 2\n- 3\n", &["~a.0.b", r#"a.1={"d": 4}"#], "a:\n- c: 2\n- d: 4\n"),
    ("a: {b: 1}\nc: x, y\n", &["c>a.c"], "a: {b: 1, c: \"x, y\"}\n"),
    ("a: !!str 1\nb: &k 2\n", &["a=1", "b=3"], "a: 1\nb: &k 3\n"),
    ("a: &k\n  b: 1\nc:\n  <<: *k\n", &["c.b=2"], "a: &k\n  b: 1\nc:\n  <<: *k\n  b: 2\n"),
    ("a: &k\n  b: 1\nc: *k\n", &["c.d=2"], "a: &k\n  b: 1\nc:\n  b: 1\n  d: 2\n"),
    ("a: 1\n", &["~a"], "{}\n"),
    ("# nothing yet\n", &["a=1"], "# nothing yet\na: 1\n"),
];

fn assert_layout_is_kept(readers: [Reader; 2], cases: &[Case]) {
    for (before, edits, after) in cases {
        let edits: Vec<_> = edits.iter().copied().map(edit).collect();
        let newlines = if before.contains('\n') { &["\n", "\r\n"][..] } else { &["\n"] };
        for (reader, newline) in
            readers.into_iter().flat_map(|reader| newlines.iter().map(move |newline| (reader, newline)))
        {
            let [before, after] = [before, after].map(|text| text.replace('\n', newline));
            let edited = rewrite(&before, reader, &edits).map_err(|error| error.to_string());
            assert_eq!(edited, Ok(after), "{edits:?} on {before:?} as {reader:?}");
        }
    }
}

#[test]
fn json_keeps_its_layout() {
    assert_layout_is_kept([Reader::StrictJson, Reader::MeantJson], JSON_CASES);
}

#[test]
fn hjson_keeps_its_layout() {
    assert_layout_is_kept([Reader::Hjson, Reader::MeantJson], HJSON_CASES);
}

#[test]
fn yaml_keeps_its_layout() {
    assert_layout_is_kept([Reader::PyYaml, Reader::MeantYaml], YAML_CASES);
}

#[test]
fn an_edit_that_would_go_wrong_is_refused() {
    for (text, change, key, cause) in [
        ("a: &k\n  b: 1\nc: *k\n", "a.b=2", "c.b: ", "anchor"),
        ("a: &k\n  b: 1\nc: *k\n", "~a", "", "anchor"),
        ("a: &k\n  b: 1\nc:\n  <<: *k\n  d: 2\n", "~c.b", "c.b: ", "anchor"),
        ("a: 1\n", "~b", "b: ", "there is no such key"),
        ("a: 1\nb: 2\n", "a>b", "b: ", "in the way"),
        ("a: 1\nb: 2\n", "a>b.c", "b.c: ", "in the way"),
        ("a: [1]\n", "a.1=2", "", "past the end"),
        ("a: [1\n", "b=2", "", "invalid YAML"),
    ] {
        let refusal = rewrite(text, Reader::PyYaml, &[edit(change)]).unwrap_err().to_string();
        assert!(refusal.starts_with(key) && refusal.contains(cause), "{change} on {text:?}: {refusal}");
    }
}
