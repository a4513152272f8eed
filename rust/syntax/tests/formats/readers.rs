//! Each reader against the recorded verdicts of the library that it models.

use sha2::{Digest, Sha256};
use trainconf_syntax::read::{Reader, parse};

use crate::support::{exact, json, read, reader_for, recorded};

const REFUSED: &str = "-";
const NOT_COMPARED: &str = "?";

fn disagreement(parser: &str, text: &str, theirs: &str) -> Option<String> {
    let reading =
        parse(text, reader_for(parser)).map(|document| document.config).map_err(|error| error.cause);
    let ours = reading.clone().map_or(REFUSED.to_owned(), |config| {
        Sha256::digest(exact(&config.into()))[..3].iter().map(|byte| format!("{byte:02x}")).collect()
    });
    let they = if theirs == REFUSED { "refuses" } else { "reads" };
    (theirs != NOT_COMPARED && theirs != ours)
        .then(|| format!("{parser} {they} {text:?}, but here it is {reading:?}"))
}

fn assert_agreement(disagreements: &[String]) {
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

fn replay(name: &str) {
    let mut found = Vec::new();
    for [text, verdicts] in recorded(name) {
        for (parser, verdict) in verdicts.as_map().unwrap() {
            found.extend(disagreement(parser, text.as_text().unwrap(), verdict.as_text().unwrap()));
        }
    }
    assert_agreement(&found);
}

#[test]
fn texts_that_the_libraries_wrote() {
    replay("generated");
}

#[test]
fn quirks_and_words_that_look_like_numbers() {
    replay("quirks");
}

#[test]
fn slips_of_the_hand() {
    let mut found = Vec::new();
    for [parser, sample, slips, verdicts] in recorded("slips") {
        let [parser, sample, verdicts] = [&parser, &sample, &verdicts].map(|text| text.as_text().unwrap());
        let mut verdicts = verdicts.split(' ');
        for (start, end) in (0..sample.len()).flat_map(|at| [(at, at), (at, at + 1)]) {
            for slip in slips.as_list().unwrap() {
                let text = [&sample[..start], slip.as_text().unwrap(), &sample[end..]].concat();
                found.extend(disagreement(parser, &text, verdicts.next().unwrap()));
            }
        }
        assert_eq!(verdicts.next(), None);
    }
    assert_agreement(&found);
}

/// PyYAML reads this. YAML 1.2 wants a space after the colon, and the message says so.
#[test]
fn a_bracket_that_touches_a_colon_inside_braces_is_refused() {
    let cause = parse("a: {b:[1]}", Reader::PyYaml).unwrap_err().cause;
    assert!(cause.contains("a space between the colon and the bracket"), "{cause}");
}

#[test]
fn what_the_author_meant() {
    for (reader, text, expected) in [
        (Reader::MeantJson, r#"{"a": 1.0, "b": 5e8}"#, r#"{"a": 1.0, "b": 5e8}"#),
        (Reader::MeantJson, r#"{"a": True, "b": [None, False]}"#, r#"{"a": true, "b": [null, false]}"#),
        (Reader::MeantJson, r#"{"a": .5, "b": 1., "c": 1_000}"#, r#"{"a": 0.5, "b": 1.0, "c": 1000}"#),
        (Reader::MeantJson, "{\"a\": auto, \"b\": cpu // why\n}", r#"{"a": "auto", "b": "cpu"}"#),
        (
            Reader::MeantJson,
            "{\n a: True\n b: x,\n \"c\": x, y\n}",
            r#"{"a": "True", "b": "x,", "c": "x, y"}"#,
        ),
        (
            Reader::MeantYaml,
            "a: 1e-4\nb: no\nc: 1:30\nd: 1_000\n---\n",
            r#"{"a": 1e-4, "b": "no", "c": "1:30", "d": 1000}"#,
        ),
    ] {
        assert_eq!(exact(&read(text, reader).into()), exact(&json(expected)), "{text}");
    }
}
