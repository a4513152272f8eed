//! The editor at the limits of depth and size.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use trainconf_syntax::edit::{Edit, apply, drop_duplicates, rewrite, strict_json};
use trainconf_syntax::path::KeyPath;
use trainconf_syntax::read::Reader;
use trainconf_syntax::{Map, Value, map, write};

use crate::support::{edit, read};

/// Runs on a small stack, and gives up instead of hanging. Frames are far larger without optimisation.
fn capped(work: impl FnOnce() + Send + 'static) {
    let stack = if cfg!(debug_assertions) { 2 << 20 } else { 256 << 10 };
    let (done, ended) = mpsc::channel();
    let worker = move || {
        work();
        done.send(())
    };
    thread::Builder::new().stack_size(stack).spawn(worker).unwrap();
    ended.recv_timeout(Duration::from_secs(300)).unwrap();
}

fn in_sections(levels: usize) -> Value {
    (0..levels).fold(1.into(), |inner: Value, _| map! {"a" => inner}.into())
}

#[test]
fn a_move_past_the_deepest_level_is_refused() {
    let refusal = apply(in_sections(100).as_map().unwrap(), &[edit("a>b.c")]).unwrap_err().to_string();
    assert!(refusal.contains("more than 100 levels deep") && refusal.len() < 500, "{refusal}");
}

#[test]
fn the_deepest_config_can_be_edited() {
    capped(|| {
        let in_lists = (0..99).fold(1.into(), |inner: Value, _| vec![inner].into());
        for (deep, step) in [(in_sections(99), "a"), (in_lists, "0")] {
            let innermost: KeyPath = ["a"].into_iter().chain([step; 99]).collect();
            let edits = [Edit::Set(innermost.clone(), 2.into()), Edit::Set("b".into(), deep.clone())];
            for reader in [Reader::MeantJson, Reader::PyYaml] {
                let text = write::document(&map! {"a" => deep.clone()}, reader.format()).unwrap();
                let edited = read(&rewrite(&text, reader, &edits).unwrap(), reader);
                assert_eq!(edited.find(innermost.steps()), Some(&2.into()));
                assert_eq!(edited.get("b"), Some(&deep));
            }
        }
    });
}

/// Work that grew with the square of this would take hours.
const MANY: usize = 30_000;

#[test]
fn many_edits() {
    let config: Map = (0..MANY).map(|at| (format!("k{at}"), map! {"a" => 1})).collect();
    let edits: Vec<_> = (0..MANY)
        .map(|at| match at % 3 {
            0 => edit(&format!("k{at}.b=2")),
            1 => edit(&format!("~k{at}")),
            _ => edit(&format!("k{at}>moved.k{at}")),
        })
        .collect();
    capped(move || {
        let block = write::document(&config, Reader::PyYaml.format()).unwrap();
        for (reader, text) in
            [(Reader::StrictJson, write::json_line(&config.into())), (Reader::PyYaml, block)]
        {
            let edited = read(&rewrite(&text, reader, &edits).unwrap(), reader);
            assert_eq!(edited.len(), MANY / 3 + 1);
            assert_eq!(edited.get("moved").and_then(Value::as_map).map(Map::len), Some(MANY / 3));
        }
    });
}

#[test]
fn many_repeated_keys() {
    capped(|| {
        let entries: String = (0..MANY).map(|at| format!(r#""k{at}": 1, "same": 1, "#)).collect();
        let text =
            drop_duplicates(&strict_json(&format!("{{{entries}}}")).unwrap(), Reader::StrictJson).unwrap();
        assert_eq!(read(&text, Reader::StrictJson).len(), MANY + 1);
        assert_eq!(text.matches("same").count(), 1);
    });
}
