//! Makes one change out of as many of a file's fixes as do not touch each other.

use foldhash::HashSet;

use crate::edit::Edit;
use crate::finding::{Change, Finding, Fix};
use crate::path::KeyPath;

/// If a round's edits fail together, this many are tried one by one.
const SINGLE_TRIES: usize = 200;

pub(super) type Offer<'a> = (&'a Finding, &'a Fix);

/// Applies as many of one file's fixes as do not touch each other.
pub(super) fn round<'a, T>(
    current: &T,
    offers: &[Offer<'a>],
    apply: impl Fn(&T, &Change) -> Option<T>,
) -> Option<(T, Vec<&'a Finding>)> {
    let mut whole_file =
        offers.iter().filter(|(_, fix)| !matches!(fix.change, Change::Edits(_) | Change::Text(_)));
    let alone = |(finding, fix): &Offer<'a>| Some((apply(current, &fix.change)?, vec![*finding]));
    if let Some(done) = whole_file.by_ref().take(SINGLE_TRIES).find_map(alone) {
        return Some(done);
    }
    stretches_of_text(current, offers, &apply).or_else(|| keys(current, offers, &apply))
}

fn stretches_of_text<'a, T>(
    current: &T,
    offers: &[Offer<'a>],
    apply: &impl Fn(&T, &Change) -> Option<T>,
) -> Option<(T, Vec<&'a Finding>)> {
    let mut texts: Vec<_> = (offers.iter())
        .filter_map(
            |(finding, fix)| {
                if let Change::Text(edits) = &fix.change { Some((*finding, edits)) } else { None }
            },
        )
        .collect();
    texts.sort_by_key(|(_, edits)| edits.iter().map(|edit| edit.span.start).min());
    let (mut together, mut done, mut free_from) = (Vec::new(), Vec::new(), 0);
    for (finding, edits) in texts {
        if edits.iter().all(|edit| edit.span.start >= free_from) {
            free_from = edits.iter().map(|edit| edit.span.end + 1).max().unwrap_or(free_from);
            together.extend(edits.iter().cloned());
            done.push(finding);
        }
    }
    Some((apply(current, &Change::Text(Some(together).filter(|all| !all.is_empty())?))?, done))
}

fn keys<'a, T>(
    current: &T,
    offers: &[Offer<'a>],
    apply: &impl Fn(&T, &Change) -> Option<T>,
) -> Option<(T, Vec<&'a Finding>)> {
    let mut claims = Claims::default();
    let independent: Vec<(&Finding, &[Edit])> = (offers.iter())
        .filter_map(|(finding, fix)| match &fix.change {
            Change::Edits(edits) if claims.take(edits) => Some((*finding, edits.as_slice())),
            _ => None,
        })
        .collect();
    let together: Vec<Edit> = independent.iter().flat_map(|(_, edits)| edits.iter().cloned()).collect();
    if let Some(next) =
        Some(together).filter(|all| !all.is_empty()).and_then(|all| apply(current, &Change::Edits(all)))
    {
        return Some((next, independent.into_iter().map(|(finding, _)| finding).collect()));
    }
    let (mut latest, mut done) = (None, Vec::new());
    for (finding, edits) in independent.into_iter().take(SINGLE_TRIES) {
        if let Some(next) = apply(latest.as_ref().unwrap_or(current), &Change::Edits(edits.to_vec())) {
            latest = Some(next);
            done.push(finding);
        }
    }
    latest.map(|latest| (latest, done))
}

/// The paths that a round's edits touch, and the sections above them.
#[derive(Default)]
struct Claims {
    touched: HashSet<KeyPath>,
    above: HashSet<KeyPath>,
}

impl Claims {
    fn take(&mut self, edits: &[Edit]) -> bool {
        let paths = || {
            edits.iter().flat_map(|edit| match edit {
                Edit::Set(path, _) | Edit::Remove(path) => vec![path],
                Edit::Move(from, to) => vec![from, to],
            })
        };
        let upward = |path: &KeyPath| {
            (1..=path.steps().len())
                .map(|length| path.steps()[..length].iter().cloned().collect())
                .collect::<Vec<KeyPath>>()
        };
        if paths().any(|path| {
            self.above.contains(path) || upward(path).iter().any(|outer| self.touched.contains(outer))
        }) {
            return false;
        }
        self.touched.extend(paths().cloned());
        self.above.extend(paths().flat_map(upward));
        true
    }
}
