//! Conda's `environment.yml` and `conda-lock.yml`.

use super::{Requirements, Wanted, pip, split_name};
use crate::error::Result;
use crate::read::{Children, Node, Reader, Span, parse};
use crate::source::Source;
use crate::value::Value;

pub(super) fn read(source: &Source, found: &mut Requirements) -> Result<()> {
    let document = parse(&source.text, Reader::MeantYaml).map_err(|error| source.syntax_error(&error))?;
    for entry in items(&document.root, "dependencies") {
        if let Some(text) = entry.value.as_text()
            && add(text, entry.span.clone(), found).is_none()
        {
            found.could_not_read(text.rsplit("::").next().unwrap_or(text), entry.span.clone());
        }
        for line in items(entry, "pip") {
            pip::read_line(line.value.as_text().unwrap_or_default(), line.span.clone(), found);
        }
    }
    for locked in items(&document.root, "package") {
        let text = |key| locked.value.child(key).and_then(Value::as_text);
        if let (Some(name), Some(version)) = (text("name"), locked.member("version"))
            && text("platform").is_none_or(|platform| platform.starts_with("linux"))
        {
            let written = source.text[version.node.span.clone()].trim_matches(['"', '\'']);
            add(&format!("{name}=={written}"), version.node.span.clone(), found);
        }
    }
    Ok(())
}

fn items<'a>(section: &'a Node, key: &str) -> &'a [Node] {
    match section.member(key).map(|member| &member.node.children) {
        Some(Children::Items(items)) => items,
        _ => &[],
    }
}

/// Adds a package as conda names it, such as `pytorch::pytorch=2.1.0=py3.10_cuda12.1`.
pub(super) fn add(text: &str, span: Span, found: &mut Requirements) -> Option<()> {
    let (name, rest) = split_name(text.rsplit("::").next()?.trim())?;
    let rest = rest.trim();
    let wanted = if rest.is_empty() || rest.starts_with(['<', '>', '!', '~']) {
        Wanted::of_specifiers(rest)?
    } else {
        let version = rest.trim_start_matches(['=', ' ']).split(['=', ' ']).next()?;
        // After a single `=`, 4.40 stands for every 4.40.x.
        let is_prefix = !rest.starts_with("==") && version.split('.').count() < 3 && !version.ends_with('*');
        match Wanted::of_version_or_range(&format!("{version}{}", if is_prefix { ".*" } else { "" })) {
            // What conda exports ends with a build, and may hold versions that pip has no form for, such as 2024a.
            None if rest.trim_start_matches('=').contains('=') && version.starts_with(char::is_numeric) => {
                return Some(());
            }
            wanted => wanted?,
        }
    };
    found.add(if name == "pytorch" { "torch" } else { name }, wanted, None, span);
    Some(())
}
