//! Holds the layout that docs/architecture.md describes.

use std::fs;
use std::path::{Path, PathBuf};

/// Each module uses only those of earlier rows. The modules of the last row may also use each other as listed below.
const LAYERS: [&[&str]; 10] = [
    &["system"],
    &["finding", "secrets"],
    &["schema"],
    &["libraries"],
    &["launch"],
    &["training"],
    &["identity"],
    &["memory"],
    &["check"],
    &["audit", "build", "compat", "convert", "fit", "plan", "show", "sweep"],
];
const WITHIN_LAST_ROW: [(&str, &str); 3] = [("convert", "build"), ("fit", "show"), ("plan", "build")];

/// Ways to reach the disk or the process's surroundings without a `System`.
const OUTSIDE: [&str; 9] = [
    "std::fs",
    "std::env",
    "std::process",
    "path::absolute",
    ".is_file()",
    ".is_dir()",
    ".exists()",
    ".canonicalize()",
    "tempfile::",
];

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] }).collect()
}

/// Each source file of a crate, by its path under `src`, with its code: no comments, and no unit tests.
fn sources(krate: &str) -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(krate).join("src");
    let files =
        rust_files(&root).into_iter().filter(|path| path.extension().is_some_and(|ending| ending == "rs"));
    let code = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
        (path.strip_prefix(&root).unwrap().to_owned(), code.join("\n"))
    };
    files.map(code).collect()
}

fn module_of(path: &Path) -> &str {
    path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs")
}

fn row_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&module))
}

/// The modules that some code names after `crate::`, also inside the braces of a `use`.
fn modules_used(code: &str) -> Vec<&str> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let heads = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').map(str::trim).collect(),
        None => vec![rest],
    });
    heads.filter_map(|head| head.split(|c| !is_name(c)).next()).collect()
}

#[test]
fn each_layer_uses_only_those_before_it() {
    let mut faults = Vec::new();
    for (path, code) in sources("core").iter().filter(|(path, _)| path != Path::new("lib.rs")) {
        let module = module_of(path);
        let row = row_of(module).unwrap_or_else(|| panic!("{module} has no place among the layers"));
        let is_allowed = |used: &&str| {
            *used == module
                || row_of(used).is_none_or(|other| other < row)
                || WITHIN_LAST_ROW.contains(&(module, used))
        };
        let used = modules_used(code).into_iter().filter(|used| !is_allowed(used));
        faults.extend(used.map(|used| format!("{} uses {used}", path.display())));
    }
    assert_eq!(faults, Vec::<String>::new());
}

fn files_that_mention(krate: &str, is_bound: impl Fn(&Path) -> bool, words: &[&str]) -> Vec<String> {
    let bound = sources(krate).into_iter().filter(|(path, _)| is_bound(path));
    let found = |(path, code): (PathBuf, String)| {
        words
            .iter()
            .find(|word| code.contains(**word))
            .map(|word| format!("{krate}/{}: {word}", path.display()))
    };
    bound.filter_map(found).collect()
}

#[test]
fn only_system_reaches_outside() {
    let mut faults = files_that_mention("core", |path| module_of(path) != "system", &OUTSIDE);
    faults.extend(files_that_mention("syntax", |_| true, &OUTSIDE));
    assert_eq!(faults, Vec::<String>::new());
}

#[test]
fn no_rule_touches_the_disk() {
    let faults = files_that_mention("core", |path| path.starts_with("check/rules"), &["system::", ".system"]);
    assert_eq!(faults, Vec::<String>::new());
}

#[test]
fn the_test_sees_what_a_file_uses() {
    let code = "use crate::{check, launch::Launch};\nfn f() { crate::memory::estimate() }";
    assert_eq!(modules_used(code), ["check", "launch", "memory"]);
}
