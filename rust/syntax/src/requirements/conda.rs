//! Conda's `environment.yml`.

use super::{Requirements, Wanted, pip, split_name};
use crate::error::Result;
use crate::read::{Children, Node, Reader, Span, parse};
use crate::source::Source;

pub(super) fn read(source: &Source, found: &mut Requirements) -> Result<()> {
    let document = parse(&source.text, Reader::MeantYaml).map_err(|error| source.syntax_error(&error))?;
    for entry in items(&document.root, "dependencies") {
        if let Some(text) = entry.value.as_text() {
            add(text, entry.span.clone(), found);
        }
        for line in items(entry, "pip") {
            pip::read_line(line.value.as_text().unwrap_or_default(), line.span.clone(), found);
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
        Wanted::of_version_or_range(&format!("{version}{}", if is_prefix { ".*" } else { "" }))?
    };
    found.add(if name == "pytorch" { "torch" } else { name }, wanted, None, span);
    Some(())
}
