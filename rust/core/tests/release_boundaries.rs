//! Each release boundary is named once, in its library's `changes.rs`, with the place that sets it upstream.

use std::fs;
use std::path::{Path, PathBuf};

use trainconf::libraries::deepspeed::DEEPSPEED;

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path)
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Whether a line of code builds a version, or has one of DeepSpeed's in a message.
fn has_bare_version(line: &str) -> bool {
    let mut words = line.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    line.contains("Version(0,")
        || words.any(|word| {
            word.trim_matches('.').split('.').count() == 3
                && DEEPSPEED.release(word.trim_matches('.')).is_ok_and(|release| release.is_known())
        })
}

#[test]
fn no_rule_has_a_bare_version() {
    assert!(has_bare_version("s.since(Version(0, 17, 1))") && has_bare_version("\"before 0.17.1.\""));
    let folders = ["check/rules", "libraries/deepspeed", "memory", "training"];
    for file in folders.into_iter().flat_map(|folder| files_under(&source(folder))) {
        let text = fs::read_to_string(&file).unwrap();
        // A rule's doc comment is its page in the manual, which gives readers the numbers.
        let mut code = text
            .lines()
            .take_while(|line| *line != "#[cfg(test)]")
            .filter(|line| !line.trim().starts_with("///"));
        let found = code.find(|line| has_bare_version(line)).filter(|_| !file.ends_with("changes.rs"));
        assert_eq!(found, None, "{} needs a constant of changes.rs", file.display());
    }
}

#[test]
fn every_change_names_its_upstream_file() {
    let read = |library| fs::read_to_string(source(&format!("libraries/{library}/changes.rs"))).unwrap();
    let text = ["accelerate", "deepspeed", "transformers", "trl"].map(read).join("\n");
    let changes: Vec<_> = text.split("\n\n").filter(|item| item.contains("pub const")).collect();
    assert!(!changes.is_empty());
    for change in changes {
        assert!(change.contains(".py`, `"), "{change}");
    }
}
