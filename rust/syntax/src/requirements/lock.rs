//! `uv.lock` and `poetry.lock`.
//!
//! Programs write them, one key to a line, and most of their megabytes list wheels. So they are scanned, not parsed.

use super::{Requirements, Wanted, lines};

pub(super) fn read(text: &str, found: &mut Requirements) {
    let (mut table, mut name) = ("", None);
    for (start, line) in lines(text) {
        if line.starts_with('[') {
            table = line;
        }
        let Some((key, value)) = line.split_once(" = ") else { continue };
        let unquoted = value.trim_matches('"');
        let is_from_source = match (table, key) {
            ("[[package]]", "name") => {
                name = Some(unquoted);
                false
            }
            ("[[package]]", "version") => {
                if let Some((name, wanted)) = name.zip(Wanted::of_version_or_range(unquoted)) {
                    found.add(name, wanted, None, start..start + line.len());
                }
                false
            }
            ("[[package]]", "source") => !value.contains("registry"),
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
