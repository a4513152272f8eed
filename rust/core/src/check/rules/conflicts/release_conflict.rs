//! Releases that fail together in this launch.

use super::usage::Usage;
use crate::check::rules::prelude::*;
use crate::libraries::conflicts::{Found, Kind, Pinned, Verdict};
use crate::text::listing;

rule! {
    /// Releases of two or more packages cannot run this launch together.
    ///
    /// One imports a name or passes a keyword that the other lacks, tests the other's release and raises, or is reported
    /// to fail on it under the launch's settings. Only code that the launch gets to counts. The message ends with the
    /// smallest change of pins that leaves no conflict, and `trainconf audit` lists the conflicts of any launch.
    ///
    /// This is a warning where a range also allows releases that work, where a release is not known, and where only a
    /// declared requirement is broken, since such releases may run once they are installed by force.
    "release-conflict", Launch(check)
}

fn check(launch: &Launch, options: &CheckOptions, out: &mut Findings) -> Option<()> {
    let (usage, stack) = Usage::of(launch, &options.launch);
    stack.pins.first()?;
    let Verdict { found, cure } = stack.judge(|conflict| usage.reach(conflict));
    for found in &found {
        let fails = found.doubt.is_none() && found.conflict.kind != Kind::Requirement;
        out.add(Severity::error_if(fails), || {
            let told = message(found);
            let is_new = |changes: &&Vec<_>| !told.contains(&listing(*changes, "with"));
            let cure = cure
                .as_ref()
                .filter(is_new)
                .map(|changes| format!("; to cure it, install {}", listing(changes, "and")));
            labelled(found, told + &cure.unwrap_or_default())
        });
    }
    Some(())
}

fn message(found: &Found) -> String {
    // A guard's words do not say which setting leads to it.
    let special = found
        .conflict
        .when
        .iter()
        .filter(|each| !each.is_ordinary() && found.conflict.kind != Kind::Reported);
    match listing(special, "and").as_str() {
        "" => found.message(),
        settings => format!("with {settings}, {}", found.message()),
    }
}

/// Points at the pins that are written in a file.
fn labelled(found: &Found, message: String) -> Finding {
    let mut written = found.pins.iter().filter(|pin| place_of(pin).source().is_some());
    let finding = Finding::new(place_of(written.next().unwrap_or(&found.pins[0])), message);
    written.fold(finding, |finding, pin| finding.also(place_of(pin), format!("this gives {pin}")))
}

pub(super) fn place_of(pin: &Pinned) -> Origin {
    pin.origin
        .clone()
        .filter(|origin| origin.source().is_some())
        .unwrap_or_else(|| Origin::caller(pin.package.name))
}
