//! Runs of releases.

use std::ops::Range;

use serde::Deserialize;

use crate::schema::Version;

/// Written as `:0.28.0 1.0.0:`. A span holds its start and not its end, and an end that is left out is open.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Spans(Vec<(Version, Version)>);

/// Reads three numbers. The data holds thousands, which the parser for all of pip's forms would take long over.
pub(super) fn plain_version(text: &str) -> Result<Version, String> {
    let mut numbers = text.split('.').map(|number| number.parse().ok());
    match [(); 4].map(|()| numbers.next()) {
        [Some(Some(major)), Some(Some(minor)), Some(Some(patch)), None] => Ok(Version(major, minor, patch)),
        _ => Err(format!("\"{text}\" is not three numbers")),
    }
}

impl TryFrom<String> for Spans {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let span = |span: &str| {
            let (start, end) = span.split_once(':').ok_or_else(|| format!("\"{span}\" is no span"))?;
            let bound = |text: &str, open| if text.is_empty() { Ok(open) } else { plain_version(text) };
            Ok((bound(start, Version(0, 0, 0))?, bound(end, Version(u32::MAX, u32::MAX, u32::MAX))?))
        };
        text.split_whitespace().map(span).collect::<Result<_, _>>().map(Self)
    }
}

impl Spans {
    pub fn contains(&self, release: Version) -> bool {
        self.0.iter().any(|(start, end)| (*start..*end).contains(&release))
    }

    /// The places of the releases that it holds, in a list that is sorted.
    pub fn places_in(&self, releases: &[Version]) -> impl Iterator<Item = Range<usize>> {
        let place = |bound: &Version| releases.partition_point(|release| release < bound);
        self.0.iter().map(move |(start, end)| place(start)..place(end))
    }

    /// The first release after the span that holds this one, unless that span is open.
    pub fn end_after(&self, release: Version) -> Option<Version> {
        let (_, end) = self.0.iter().find(|(start, end)| (*start..*end).contains(&release))?;
        Some(*end).filter(|end| end.0 != u32::MAX)
    }
}
