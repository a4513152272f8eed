//! The defects that a run meets, and what to tell its author.

use super::{Advisory, Clause, Run, of_release};
use crate::finding::Severity;
use crate::libraries::deepspeed::Settings;
use crate::schema::Version;
use crate::text::listing;

/// A defect that a run meets, or may.
#[derive(Clone, Debug)]
pub struct Met {
    pub advisory: &'static Advisory,
    /// The release that has it.
    pub version: Version,
    /// The parts of its condition that depend on something unknown, such as an `"auto"`.
    pub open: Vec<&'static Clause>,
}

/// The defects of its DeepSpeed release that a config is certain to meet. Those that are only notes are left out.
pub fn met_by(settings: &Settings) -> impl Iterator<Item = Met> {
    let (run, version) = (Run::of(settings), settings.release().asked);
    let met = of_release("deepspeed", version).filter_map(move |advisory| advisory.met_in(&run, version));
    met.filter(|met| met.severity() > Severity::Note)
}

impl<'a> Run<'a> {
    /// The run of which only the DeepSpeed config is known.
    pub fn of(settings: &'a Settings) -> Self {
        Self { deepspeed: Some(settings), surroundings: None }
    }
}

impl Advisory {
    /// Whether the run's settings meet the condition, or may. The release is not looked at.
    pub fn met_in(&'static self, run: &Run, version: Version) -> Option<Met> {
        let mut open = Vec::new();
        for clause in &self.when {
            match clause.holds(run) {
                Some(true) => {}
                Some(false) => return None,
                None => open.push(clause),
            }
        }
        // A note is not worth giving on a guess, nor is anything on a run that takes no step.
        let is_worth_saying = (open.is_empty() || self.severity > Severity::Note)
            && (self.severity == Severity::Error || run.deepspeed.is_none_or(Settings::trains));
        is_worth_saying.then_some(Met { advisory: self, version, open })
    }
}

impl Met {
    /// The advisory's own, or a note while the condition is open. Several ranks are likely enough for a warning.
    pub fn severity(&self) -> Severity {
        match self.open.as_slice() {
            [] => self.advisory.severity,
            [clause] if clause.text == "the number of ranks is above 1" => Severity::Warning,
            _ => Severity::Note,
        }
    }

    /// The nearest release that trains this run rightly, a later one if there is any.
    ///
    /// A defect that the run has now and that no release mends does not count against one.
    pub fn nearest_good_release(&self, run: &Run) -> Option<Version> {
        let (advisory, now) = (self.advisory, self.version);
        let is_good = |version: &&Version| {
            let counts = |other: &&Advisory| {
                other.severity > Severity::Note && !(other.before.is_none() && other.affects(now))
            };
            let mut others = of_release(advisory.library.package, **version).filter(counts);
            !advisory.affects(**version) && others.all(|other| other.met_in(run, **version).is_none())
        };
        let versions = advisory.library.versions();
        let (earlier, later) = versions.split_at(versions.partition_point(|version| *version <= now));
        let earlier = earlier.iter().rev().filter(|_| !advisory.came_with_feature);
        later.iter().chain(earlier).find(is_good).copied()
    }

    /// The effect and the ways out, in one sentence.
    pub fn message(&self, run: &Run) -> String {
        let Advisory { name, library, effect, way_out, .. } = self.advisory;
        let doubt = match self.open.as_slice() {
            [] => String::new(),
            open => format!("if {}, ", listing(open.iter().map(|clause| &clause.text), "and")),
        };
        let cure = match self.nearest_good_release(run) {
            Some(good) => format!("use {good}, or {way_out}"),
            None => format!("no known release mends that, so {way_out}"),
        };
        format!("{doubt}{} {} {effect}; {cure} (advisory {name})", library.title, self.version)
    }
}
