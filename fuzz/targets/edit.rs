//! The editor. It checks its own results, so this looks for panics, and for refusals of strict JSON.
#![no_main]

use trainconf::edit::{self, Edit};
use trainconf::path::KeyPath;
use trainconf::read::{Reader, parse};
use trainconf::{Value, map};

fn paths_in(value: &Value, path: KeyPath, all: &mut Vec<KeyPath>) {
    match value {
        Value::Map(map) => map.iter().for_each(|(key, value)| paths_in(value, path.child(key.clone()), all)),
        Value::List(items) => {
            items.iter().enumerate().for_each(|(at, item)| paths_in(item, path.child(at.to_string()), all));
        }
        _ => {}
    }
    all.push(path);
}

fn edit_from(&[kind, first, second]: &[u8; 3], paths: &[KeyPath]) -> Edit {
    let path = |choice: u8| paths[usize::from(choice) % paths.len()].clone();
    let values =
        [Value::Null, 1e-8.into(), "no".into(), map! { "k" => vec![map! { "j" => 1 }.into()] }.into()];
    let value = values[usize::from(second) % values.len()].clone();
    match kind % 4 {
        0 => Edit::Set(path(first), value),
        1 => Edit::Set(path(first).child("new"), value),
        2 => Edit::Remove(path(first)),
        _ => Edit::Move(path(first), path(second).child("moved")),
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The edits come from the text's digest, so that plain config files serve as seeds.
    let choices = trainconf::identity::fingerprint::digest(text.as_bytes());
    for reader in [Reader::StrictJson, Reader::Hjson, Reader::MeantJson, Reader::PyYaml] {
        let Ok(document) = parse(text, reader) else { continue };
        let mut paths = Vec::new();
        paths_in(&document.config.clone().into(), KeyPath::root(), &mut paths);
        let edits: Vec<Edit> = choices.as_chunks().0.iter().map(|choice| edit_from(choice, &paths)).collect();
        for edits in [&edits[..1], &edits[1..3], &edits[2..]] {
            let rewritten = edit::rewrite(text, reader, edits);
            if reader == Reader::StrictJson && edit::apply(&document.config, edits).is_ok() {
                rewritten.unwrap_or_else(|error| panic!("{error} in {edits:?}"));
            }
        }
        let _ = edit::drop_duplicates(text, reader);
    }
});
