//! The lock files of uv, Poetry, PDM, pip and Pipenv.

use super::{Requirements, Wanted, lines};
use crate::error::Result;
use crate::read::{Children, Reader, parse};
use crate::source::Source;
use crate::value::Value;

pub(super) fn read_pipenv(source: &Source, found: &mut Requirements) -> Result<()> {
    let document = parse(&source.text, Reader::StrictJson).map_err(|error| source.syntax_error(&error))?;
    let Some(Children::Members(packages)) = document.root.member("default").map(|all| &all.node.children)
    else {
        return Ok(());
    };
    for package in packages {
        let version = package.node.value.child("version").and_then(Value::as_text);
        match version.map_or(Some(Wanted::Source), Wanted::of_version_or_range) {
            Some(wanted) => found.add(package.key.as_str(), wanted, None, package.key_span.clone()),
            None => found.could_not_read(package.key.as_str(), package.key_span.clone()),
        }
    }
    Ok(())
}

/// Programs write these in TOML, one key to a line, and most of their megabytes list wheels. So they are scanned.
pub(super) fn read(text: &str, found: &mut Requirements) {
    let (mut table, mut name) = ("", None);
    for (start, line) in lines(text) {
        if line.starts_with('[') {
            // pylock.toml has the plural.
            table = if line == "[[packages]]" { "[[package]]" } else { line };
        }
        let Some((key, value)) = line.split_once(" = ") else { continue };
        let unquoted = value.trim_matches('"');
        let is_from_source = match (table, key) {
            ("[[package]]", "name") => {
                name = Some(unquoted);
                false
            }
            ("[[package]]", "version") => {
                match (name, Wanted::of_version_or_range(unquoted)) {
                    (Some(name), Some(wanted)) => found.add(name, wanted, None, start..start + line.len()),
                    (Some(name), None) => found.could_not_read(name, start..start + line.len()),
                    (None, _) => {}
                }
                false
            }
            ("[[package]]", "source") => !value.contains("registry"),
            ("[[package]]", "git" | "vcs" | "directory") | ("[packages.vcs]" | "[packages.directory]", _) => {
                true
            }
            ("[package.source]", "type") => unquoted != "legacy",
            _ => false,
        };
        // A package that is built from a folder may have no version line, so the last one may be another's.
        let is_current = |last: &&mut super::Requirement| {
            name.is_some_and(|name| last.package == super::package_name(name))
        };
        if is_from_source && let Some(last) = found.listed.last_mut().filter(is_current) {
            last.wanted = Wanted::Source;
        }
    }
}
