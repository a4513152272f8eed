use trainconf_syntax::edit::Edit;
use trainconf_syntax::path::KeyPath;
use trainconf_syntax::read::{Reader, parse};
use trainconf_syntax::{Map, Value};

pub fn read(text: &str, reader: Reader) -> Map {
    parse(text, reader).unwrap_or_else(|error| panic!("{reader:?} refuses {text:?}: {}", error.cause)).config
}

pub fn json(text: &str) -> Value {
    read(&format!("{{\"value\": {text}}}"), Reader::StrictJson).get("value").unwrap().clone()
}

/// `a.b=JSON` sets a value, `~a` removes, and `a>b` moves.
pub fn edit(text: &str) -> Edit {
    match (text.strip_prefix('~'), text.split_once('='), text.split_once('>')) {
        (Some(key), ..) => Edit::Remove(KeyPath::dotted(key)),
        (_, Some((key, value)), _) => Edit::Set(KeyPath::dotted(key), json(value)),
        (.., Some((from, to))) => Edit::Move(KeyPath::dotted(from), KeyPath::dotted(to)),
        _ => panic!("{text} is no edit"),
    }
}

/// The rows of a file in `recorded`.
pub fn recorded<const COLUMNS: usize>(name: &str) -> Vec<[Value; COLUMNS]> {
    let path = format!("{}/tests/formats/recorded/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let row = |line| json(line).as_list().unwrap().to_vec().try_into().unwrap();
    let text = std::fs::read_to_string(path).unwrap();
    let rows: Vec<_> = text.lines().map(row).collect();
    assert!(!rows.is_empty());
    rows
}

/// The reader that models one of Python's parsers.
pub fn reader_for(parser: &str) -> Reader {
    match parser {
        "json" => Reader::StrictJson,
        "hjson" => Reader::Hjson,
        "pyyaml" => Reader::PyYaml,
        _ => panic!("there is no parser {parser}"),
    }
}

/// A form that tells 1 from 1.0, and one key order from another. `_exact` in the recording script is its twin.
pub fn exact(value: &Value) -> String {
    match value {
        Value::Map(map) => {
            let entry = |(key, item): &(_, _)| exact(&Value::Text(Clone::clone(key))) + &exact(item);
            format!("{{{}}}", map.iter().map(entry).collect::<String>())
        }
        Value::List(items) => format!("[{}]", items.iter().map(exact).collect::<String>()),
        Value::Text(text) => format!("text {} {text};", text.len()),
        Value::Float(number) => format!("float {:016x};", (number + 0.0).to_bits()),
        _ => format!("{value};"),
    }
}

/// Keeps lines of JSON in `recorded`, where `tests/core/test_recorded_parsers.py` gives them to the real parsers.
pub fn assert_snapshot_for_python(name: &str, rows: &[Value]) {
    let lines: Vec<_> = rows.iter().map(trainconf_syntax::write::json_line).collect();
    insta::with_settings!({snapshot_path => "recorded", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, lines.join("\n"));
    });
}
