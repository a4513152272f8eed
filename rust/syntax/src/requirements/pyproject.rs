//! `pyproject.toml`: the standard tables, uv's and Poetry's.

use foldhash::{HashMap, HashSet};
use toml::Spanned;
use toml::de::DeValue;

use super::{Requirements, Wanted, package_name, pip};
use crate::error::Result;
use crate::read::parse_toml;
use crate::source::Source;

type Item<'a> = Spanned<DeValue<'a>>;

const SOURCE_KEYS: [&str; 4] = ["git", "url", "path", "workspace"];

pub(super) fn read(source: &Source, found: &mut Requirements) -> Result<()> {
    let document = parse_toml(source)?;
    let at = |dotted: &str| {
        let mut names = dotted.split('.');
        let top = document.get_ref().get(names.next()?)?;
        names.try_fold(top, |table, name| table.get_ref().get(name))
    };
    for list in ["project.dependencies", "tool.uv.constraint-dependencies"] {
        add_list(at(list), None, found);
    }
    for table in ["project.optional-dependencies", "dependency-groups"] {
        entries(at(table)).for_each(|(group, list)| add_list(Some(list), Some(group), found));
    }
    let mut overrides = Requirements::default();
    add_list(at("tool.uv.override-dependencies"), None, &mut overrides);
    let overridden: HashSet<_> = overrides.listed.iter().map(|each| each.package.clone()).collect();
    found.listed.retain(|each| !overridden.contains(&each.package));
    found.listed.append(&mut overrides.listed);
    let sources = entries(at("tool.uv.sources")).filter(|(_, place)| is_source(place));
    let sources: HashMap<_, _> = sources.map(|(name, place)| (package_name(name), place.span())).collect();
    for requirement in &mut found.listed {
        if let Some(span) = sources.get(&requirement.package) {
            (requirement.wanted, requirement.span) = (Wanted::Source, span.clone());
        }
    }
    let mut extras_of: HashMap<&str, Vec<&str>> = HashMap::default();
    for (extra, names) in entries(at("tool.poetry.extras")) {
        for name in items(Some(names)).filter_map(|name| name.get_ref().as_str()) {
            extras_of.entry(name).or_default().push(extra);
        }
    }
    for (name, written) in entries(at("tool.poetry.dependencies")) {
        match extras_of.get(name).filter(|_| written.get_ref().get("optional").is_some()) {
            Some(extras) => extras.iter().for_each(|extra| add_poetry(name, written, Some(extra), found)),
            None => add_poetry(name, written, None, found),
        }
    }
    for (group, table) in entries(at("tool.poetry.group")) {
        for (name, written) in entries(table.get_ref().get("dependencies")) {
            add_poetry(name, written, Some(group), found);
        }
    }
    Ok(())
}

fn entries<'a, 'i>(table: Option<&'a Item<'i>>) -> impl Iterator<Item = (&'a str, &'a Item<'i>)> {
    let table = table.and_then(|table| table.get_ref().as_table());
    table.into_iter().flatten().map(|(name, value)| (&**name.get_ref(), value))
}

fn items<'a, 'i>(list: Option<&'a Item<'i>>) -> impl Iterator<Item = &'a Item<'i>> {
    list.and_then(|list| list.get_ref().as_array()).into_iter().flatten()
}

fn is_source(place: &Item) -> bool {
    SOURCE_KEYS.iter().any(|key| place.get_ref().get(*key).is_some())
}

fn add_list(list: Option<&Item>, group: Option<&str>, found: &mut Requirements) {
    // A dependency group may also hold tables, which name other groups.
    for (text, span) in items(list).filter_map(|item| Some((item.get_ref().as_str()?, item.span()))) {
        pip::add_or_note(text, group, span, found);
    }
}

/// Adds a dependency of Poetry's: a constraint, a table that holds one, or a list of such tables.
fn add_poetry(name: &str, written: &Item, group: Option<&str>, found: &mut Requirements) {
    let is_list = written.get_ref().as_array().is_some();
    for choice in items(Some(written)).chain((!is_list).then_some(written)) {
        let text = |key: &str| choice.get_ref().get(key).and_then(|value| value.get_ref().as_str());
        if !pip::may_hold_on_linux(text("markers").unwrap_or_default())
            || text("platform").is_some_and(|name| name != "linux")
        {
            continue;
        }
        let constraint = choice.get_ref().as_str().or(text("version"));
        let wanted =
            if is_source(choice) { Some(Wanted::Source) } else { constraint.and_then(poetry_constraint) };
        // Poetry also joins constraints with a blank or with `||`. Those are taken to allow any release.
        if wanted.is_none() && constraint.is_some_and(|text| !text.trim().contains([' ', '|'])) {
            found.could_not_read(name, choice.span());
        }
        found.add(name, wanted.unwrap_or_else(Wanted::any), group, choice.span());
    }
}

/// `^1.2` keeps the first number that is not 0, and `~1.2.3` the first two.
fn poetry_constraint(text: &str) -> Option<Wanted> {
    let text = text.trim();
    let Some(version) = text.strip_prefix(['^', '~']).filter(|rest| !rest.starts_with('=')) else {
        return Wanted::of_version_or_range(text);
    };
    let numbers: Vec<&str> = version.trim().split('.').collect();
    let kept = match text.starts_with('^') {
        true => numbers.iter().position(|number| *number != "0").map_or(numbers.len(), |at| at + 1),
        false => numbers.len().min(2),
    };
    Wanted::of_specifiers(&format!(">={version},=={}.*", numbers[..kept].join(".")))
}
