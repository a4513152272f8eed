//! Tokens, keys and passwords in files that get shared.

use std::sync::Arc;

use foldhash::HashSet;

use crate::check::rules::prelude::*;
use crate::finding::Place;
use crate::launch::{FileKind, Input};
use crate::secrets;
use crate::text::brief;

rule! {
    /// A token, key or password is written in a script or a recipe.
    ///
    /// Such files get committed, pasted into issues and copied into job logs. Revoke the secret, and let the job take
    /// the new one from its environment or from a file that git ignores. A file that the script sources is not
    /// reported, since that is the usual place for one.
    ///
    /// A secret is known by the name of its variable, flag or key, or by how its service starts tokens. Placeholders
    /// such as `YOUR_TOKEN` do not count. trainconf prints stars in place of a secret, even if this rule is silenced.
    "exposed-secret", Input(check)
}

fn check(input: &Input, out: &mut Findings) -> Option<()> {
    let is_recipe = |kind| matches!(kind, FileKind::Recipe(_));
    let own = input.origin.source().filter(|_| input.kind == FileKind::Script || is_recipe(input.kind))?;
    let named = input.launches.iter().flat_map(|launch| &launch.files).filter(|file| is_recipe(file.kind));
    let mut paths = HashSet::default();
    let files = [own].into_iter().chain(named.map(|file| &file.source));
    let mut found = Vec::new();
    for source in files.filter(|source| paths.insert(source.path.clone())) {
        for secret in secrets::in_text(&source.text) {
            found.push((secret.name, Place { source: Arc::clone(source), span: secret.span }));
        }
    }
    for (name, word) in input.trace.iter().flat_map(secrets::in_trace) {
        let place = word.known().and_then(|text| word.written_at(0..text.len()));
        let in_script = place.filter(|place| place.source.text == own.text);
        found.extend(in_script.map(|place| (name, Place { source: Arc::clone(own), ..place })));
    }
    let mut seen = HashSet::default();
    for (name, place) in found {
        if seen.insert((Arc::as_ptr(&place.source), place.span.start)) {
            let holder = if name.is_empty() { "this line".into() } else { brief(&name) };
            let message = format!(
                "{holder} holds a secret, so whoever sees the file can use that token, key or password; \
                 revoke it, and take the new one from the environment"
            );
            out.warning(|| Finding::new(Origin::in_script(place, &name), message));
        }
    }
    Some(())
}
