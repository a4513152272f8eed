//! An audit for a terminal, and as data. docs/audit.md lists the fields, which are only ever added to.

use std::fmt::Write;

use super::Audit;
use crate::finding::Severity;
use crate::libraries::advisories::{Advisory, Evidence};
use crate::libraries::conflicts::{Found, Pinned};
use crate::map;
use crate::text::{counted, listing, printable};
use crate::value::{Map, Value};

impl Audit {
    pub fn text(&self) -> String {
        let mut out = String::new();
        for (severity, found) in &self.conflicts {
            let places = found.pins.iter().filter_map(place).map(|(file, line)| format!("{file}:{line}"));
            let details = [
                ("with", found.conflict.condition()),
                ("pinned at", Some(listing(places, "and")).filter(|places| !places.is_empty())),
                (
                    found.conflict.kind.evidence(),
                    found.conflict.source().map(|source| format!("in {source}")),
                ),
            ];
            paragraph(&mut out, severity.name(), &found.message(), details);
        }
        for (pin, advisory) in &self.defects {
            let details = [
                ("when", Some(condition(advisory))),
                ("way out:", Some(advisory.way_out.clone())),
                ("releases:", Some(advisory.releases())),
                (
                    evidence(advisory),
                    Some(format!("in {}", advisory.source.as_ref().unwrap_or(&advisory.found_in))),
                ),
            ];
            paragraph(
                &mut out,
                &format!("defect[{}]", advisory.name),
                &format!("{pin} {}", advisory.effect),
                details,
            );
        }
        let counts = [
            (self.count(Severity::Error), "conflict"),
            (self.count(Severity::Warning), "possible conflict"),
            (self.count(Severity::Note), "note"),
            (self.defects.len(), "known defect"),
        ];
        let told = counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
        out += &match (counts[0].0, listing(told, "and")) {
            (0, words) if words.is_empty() => "ok\n".to_owned(),
            (0, words) => format!("ok, with {words}\n"),
            (_, words) => words + "\n",
        };
        let pins = self.stack.pins.iter().map(Pinned::in_words);
        _ = writeln!(out, "  for {}", pins.collect::<Vec<_>>().join(", "));
        for unchecked in &self.unchecked {
            _ = writeln!(out, "  not checked: {}", printable(&unchecked.to_string()));
        }
        _ = match self.cure.as_deref() {
            Some([]) => Ok(()),
            Some(changes) => writeln!(out, "  to cure it, install {}", listing(changes, "and")),
            None => writeln!(out, "  no cure was found among the releases that trainconf knows"),
        };
        out
    }

    pub fn to_map(&self) -> Map {
        let versions = self.stack.pins.iter().map(|pin| (pin.package.name, pin.release.to_string()));
        let cure = self.cure.as_ref().map(|changes| {
            changes.iter().map(|each| (each.package.name, each.to.to_string())).collect::<Map>()
        });
        map! {
            "ok" => self.count(Severity::Error) == 0,
            "versions" => versions.collect::<Map>(),
            "conflicts" => self.conflicts.iter().map(|(severity, found)| conflict(*severity, found)).collect::<Vec<_>>(),
            "cure" => cure,
            "defects" => self.defects.iter().map(|(pin, advisory)| defect(pin, advisory)).collect::<Vec<_>>(),
            "unchecked" => self.unchecked.iter().map(|each| each.to_string().into()).collect::<Vec<Value>>(),
        }
    }
}

fn paragraph<const LINES: usize>(
    out: &mut String,
    heading: &str,
    message: &str,
    details: [(&str, Option<String>); LINES],
) {
    _ = writeln!(out, "{heading}: {message}");
    for (label, detail) in details {
        if let Some(detail) = detail {
            _ = writeln!(out, "  {label} {}", printable(&detail));
        }
    }
    out.push('\n');
}

/// The file and line of a pin.
fn place(pin: &Pinned) -> Option<(String, usize)> {
    let place = pin.origin.as_ref()?.place(false)?;
    Some((place.source.path.to_string_lossy().into_owned(), place.line()))
}

fn condition(advisory: &Advisory) -> String {
    advisory
        .only_with
        .iter()
        .fold(advisory.condition(), |settings, further| format!("{settings}; and {further}"))
}

fn evidence(advisory: &Advisory) -> &'static str {
    match advisory.evidence {
        Evidence::Run => "run",
        Evidence::Read => "read",
    }
}

fn conflict(severity: Severity, found: &Found) -> Value {
    let pin = |pin: &Pinned| {
        let (file, line) = place(pin).map(|(file, line)| (file, line as i64)).unzip();
        Value::from(
            map! {"package" => pin.package.name, "version" => pin.release.to_string(), "file" => file, "line" => line},
        )
    };
    Value::from(map! {
        "severity" => severity.name(),
        "message" => found.message(),
        "condition" => found.conflict.condition(),
        "pins" => found.pins.iter().map(pin).collect::<Vec<_>>(),
        "evidence" => found.conflict.kind.evidence(),
        "source" => found.conflict.source(),
    })
}

fn defect(pin: &Pinned, advisory: &Advisory) -> Value {
    Value::from(map! {
        "name" => advisory.name.as_str(),
        "package" => pin.package.name,
        "message" => format!("{pin} {}", advisory.effect),
        "condition" => condition(advisory),
        "releases" => advisory.releases(),
        "way_out" => advisory.way_out.as_str(),
        "evidence" => evidence(advisory),
        "source" => advisory.source.as_ref().unwrap_or(&advisory.found_in).as_str(),
    })
}
