//! Requirements as pip reads them.

use super::{Requirements, Wanted, conda, lines, split_name};
use crate::read::Span;

pub(super) fn read(text: &str, found: &mut Requirements) {
    let mut lines = lines(text);
    while let Some((start, first)) = lines.next() {
        let mut line = without_comment(first).to_owned();
        let span = start..start + line.trim_end_matches([' ', '\\']).len();
        while line.ends_with('\\') {
            line.pop();
            line += lines.next().map_or("", |(_, next)| without_comment(next));
        }
        read_line(&line, span, found);
    }
}

pub(super) fn without_comment(line: &str) -> &str {
    let starts_comment = |at: &usize| *at == 0 || line[..*at].ends_with(char::is_whitespace);
    line[..line.match_indices('#').map(|(at, _)| at).find(starts_comment).unwrap_or(line.len())].trim_end()
}

pub(super) fn read_line(line: &str, span: Span, found: &mut Requirements) {
    let line = line.trim();
    let after = |options: &[&str]| {
        let value = options.iter().find_map(|option| line.strip_prefix(option))?;
        Some(value.trim_start_matches(['=', ' ', '\t']).trim_matches(['"', '\'']))
    };
    if let Some(file) = after(&["--requirement", "--constraint", "-r", "-c"]) {
        return found.included.push((file.to_owned(), span));
    }
    let line = after(&["--editable", "-e"]).unwrap_or(line);
    // Options such as --hash follow the requirement.
    let line = line.split(" --").next().unwrap_or_default();
    if line.is_empty() || line.starts_with('-') || add(line, None, span.clone(), found).is_some() {
        return;
    }
    if line.contains('/') || line.starts_with('.') {
        if let Some(name) = name_in_address(line) {
            found.add(name, wanted_at(line), None, span);
        }
    // What `conda list --export` prints is often saved as requirements.txt.
    } else if conda::add(line, span.clone(), found).is_none() {
        found.could_not_read(line, span);
    }
}

/// As [`add`], for a place where nothing but a requirement may stand.
pub(super) fn add_or_note(text: &str, group: Option<&str>, span: Span, found: &mut Requirements) {
    if add(text, group, span.clone(), found).is_none() {
        found.could_not_read(text, span);
    }
}

/// Adds a requirement such as `trl[vllm]==0.18.0; python_version > "3.9"`. None if the text is no such thing.
pub(super) fn add(text: &str, group: Option<&str>, span: Span, found: &mut Requirements) -> Option<()> {
    let (text, marker) = text.split_once(';').unwrap_or((text, ""));
    let (name, rest) = split_name(text.trim())?;
    let rest = match rest.trim_start().strip_prefix('[') {
        Some(extras) => extras.split_once(']')?.1,
        None => rest,
    };
    let wanted = match rest.trim() {
        address if address.starts_with('@') => wanted_at(address),
        bounds => Wanted::of_specifiers(bounds.trim_start_matches('(').trim_end_matches(')'))?,
    };
    if may_hold_on_linux(marker) {
        found.add(name, wanted, group, span);
    }
    Some(())
}

/// Whether an environment marker leaves Linux open. Its other tests, such as Python's version, may go either way.
pub(super) fn may_hold_on_linux(marker: &str) -> bool {
    let marker = marker.to_ascii_lowercase().replace('"', "'");
    // Inside brackets an `or` does not divide the whole marker, but dividing there errs only towards keeping it.
    marker.split(" or ").any(|alternative| {
        let tests = alternative.replace(' ', "");
        !["=='darwin'", "=='win32'", "=='windows'", "=='nt'", "!='linux'"]
            .iter()
            .any(|test| tests.contains(test))
    })
}

/// A wheel's name gives its release. What any other address holds cannot be told.
fn wanted_at(address: &str) -> Wanted {
    let release = || {
        let name = address.split(['#', '?']).next()?.rsplit('/').next()?.strip_suffix(".whl")?;
        Wanted::of_specifiers(&format!("=={}", name.split('-').nth(1)?.replace("%2B", "+")))
    };
    release().unwrap_or(Wanted::Source)
}

/// The package that an address or a folder holds, going by `#egg=` or else by its last part.
fn name_in_address(address: &str) -> Option<&str> {
    if let Some((_, egg)) = address.split_once("egg=") {
        return Some(split_name(egg)?.0);
    }
    let path = address
        .split_once("://")
        .map_or(address, |(_, rest)| rest.split_once('/').map_or("", |(_, path)| path));
    let last = path.split(['@', '#']).next()?.trim_end_matches('/').rsplit('/').next()?;
    let name = split_name(last)?.0.trim_end_matches(".git");
    if last.ends_with(".whl") { name.split('-').next() } else { Some(name) }
}
