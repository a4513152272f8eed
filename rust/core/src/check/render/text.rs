//! Findings for a terminal, each with the line that it is about.

use std::borrow::Cow;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use foldhash::HashMap;

use crate::check::Report;
use crate::finding::{Finding, Label, Severity};
use crate::read::Span;
use crate::secrets::Mask;
use crate::source::Source;
use crate::text::{brief, counted, is_unprintable, listing, printable};

/// An excerpt holds at most this many characters in its caret, and after it.
const MARGIN: usize = 100;
/// The renderer shortens a long line by itself. Only the line of a minified file is cut first, which saves it the work.
const LONGEST_START: usize = 1000;

/// The text of each quoted file without its secrets. An excerpt may hold only a part of one, which no mask would know.
struct Quoted<'a> {
    mask: &'a Mask,
    texts: HashMap<*const Source, Cow<'a, str>>,
}

fn name_of(report: &Report) -> String {
    report.file.as_ref().map(|file| format!("{}: ", printable(&file.to_string_lossy()))).unwrap_or_default()
}

/// The findings alone. Without `notes`, notes are left out.
pub fn findings(report: &Report, notes: bool, colour: bool) -> String {
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    let mut quoted = Quoted { mask: &report.mask, texts: HashMap::default() };
    let mut out = String::new();
    for finding in &report.findings {
        if report.is_refusal() {
            out += &format!("{}not checked [{}]: {}\n", name_of(report), finding.rule, finding.message);
        } else if notes || finding.severity > Severity::Note {
            out += &render(finding, &renderer, &mut quoted);
            out += "\n\n";
        }
    }
    report.mask.text(&out).into_owned()
}

/// Such as `ok, with 1 note` or `2 errors and 1 warning`.
pub(super) fn verdict(count: impl Fn(Severity) -> usize) -> String {
    let counts = [Severity::Error, Severity::Warning, Severity::Note].map(|each| (count(each), each.name()));
    let words = listing(
        counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)),
        "and",
    );
    match (counts[0].0, words.is_empty()) {
        (0, true) => "ok".to_owned(),
        (0, false) => format!("ok, with {words}"),
        _ => words,
    }
}

/// The findings and a closing line. Without `notes`, notes are only counted.
pub fn report(report: &Report, notes: bool, colour: bool) -> String {
    let findings = findings(report, notes, colour);
    if report.is_refusal() { findings } else { findings + &report.mask.text(&closing(report, notes)) }
}

fn closing(report: &Report, notes: bool) -> String {
    let mut out = name_of(report) + &verdict(|severity| report.count(severity));
    if !report.reported_elsewhere.is_empty() {
        out += &format!(" ({} shown with another file)", report.reported_elsewhere.len());
    }
    out += &format!("\n  for {}\n", report.assumptions());
    for unchecked in &report.unchecked {
        out += &format!("  not checked: {}\n", printable(&unchecked.to_string()));
    }
    // The sizes that work answer a question that the user has left open, so they are always shown.
    let sizes = crate::check::rules::deepspeed::world_size::RULE.name;
    for finding in report
        .findings
        .iter()
        .filter(|finding| !notes && finding.rule == sizes && finding.severity == Severity::Note)
    {
        out += &format!("  {}\n", printable(&finding.message));
    }
    out
}

/// What the fix of a finding did, on one line.
pub fn applied(finding: &Finding) -> String {
    let title = finding.fix.as_ref().map_or("", |fix| &fix.title);
    let path = finding.path().to_string();
    let subject = if title.contains(&path) { String::new() } else { format!("{}: ", brief(&path)) };
    let file = finding.fix.as_ref().and_then(|fix| fix.source.as_ref());
    let file =
        file.map(|source| format!("{}: ", printable(&source.path.to_string_lossy()))).unwrap_or_default();
    format!("{file}fixed: {subject}{} [{}]", printable(title), finding.rule)
}

fn render<'a>(finding: &'a Finding, renderer: &Renderer, quoted: &mut Quoted<'a>) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut group = Group::with_title(level.primary_title(printable(&finding.message)).id(finding.rule));
    group = with_label(group, &finding.primary, AnnotationKind::Primary, quoted);
    for label in &finding.related {
        group = with_label(group, label, AnnotationKind::Context, quoted);
    }
    if let Some(fix) = &finding.fix {
        let name = if fix.safe { "fix" } else { "unsafe fix" };
        group = group.element(Level::HELP.with_name(name).message(printable(&fix.title).into_owned()));
    }
    renderer.render(&[group])
}

fn with_label<'a, 's>(
    group: Group<'a>,
    label: &'s Label,
    kind: AnnotationKind,
    quoted: &mut Quoted<'s>,
) -> Group<'a> {
    let Some((source, (line, column))) = label.source().zip(label.position()) else { return group };
    let path = printable(&source.path.to_string_lossy()).into_owned();
    let origin = Origin::path(path.clone()).line(line).char_column(column);
    let mask = quoted.mask;
    let masked = quoted.texts.entry(Arc::as_ptr(source)).or_insert_with(|| mask.text(&source.text));
    let Some((text, caret, cut)) = label.place().map(|place| excerpt(masked, &place.span)) else {
        return group.element(origin);
    };
    let note = Some(printable(&label.note).into_owned()).filter(|note| !note.is_empty());
    let snippet = Snippet::source(text).line_start(line).annotation(kind.span(caret).label(note));
    // The renderer counts the column from the excerpt, which is wrong once its start is cut.
    if cut { group.element(origin).element(snippet) } else { group.element(snippet.path(path)) }
}

/// The line around a span, the span within it, and whether the line's start was cut.
fn excerpt(text: &str, span: &Span) -> (String, Span, bool) {
    let on_line = |c: &char| !matches!(c, '\n' | '\r');
    let shown = |c: char| if is_unprintable(c) && c != '\t' { '\u{fffd}' } else { c };
    let (head, rest) = text.split_at_checked(span.start).unwrap_or((text, ""));
    let (marked, tail) = rest.split_at_checked(span.len()).unwrap_or((rest, ""));
    let mut before: Vec<char> =
        head.chars().rev().take_while(on_line).take(LONGEST_START + 1).map(shown).collect();
    let cut = before.len() > LONGEST_START;
    before.reverse();
    let before: String = before.into_iter().collect();
    let within: String = marked.chars().take_while(on_line).take(MARGIN).map(shown).collect();
    let after = marked
        .chars()
        .chain(tail.chars())
        .skip(within.chars().count())
        .take_while(on_line)
        .take(MARGIN)
        .map(shown);
    let caret = before.len()..before.len() + within.len();
    (before.chars().chain(within.chars()).chain(after).collect(), caret, cut)
}
