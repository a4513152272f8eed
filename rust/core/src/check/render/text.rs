//! Findings for a terminal, each with the line that it is about.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::check::Report;
use crate::finding::{Finding, Label, Severity};
use crate::read::Span;
use crate::text::{brief, counted, is_unprintable, listing, printable};

/// An excerpt shows at most this many characters on each side of its caret, so a minified file stays readable.
const MARGIN: usize = 100;

/// The findings and a closing line. Without `notes`, notes are only counted.
pub fn report(report: &Report, notes: bool, colour: bool) -> String {
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    let name = report
        .file
        .as_ref()
        .map(|file| format!("{}: ", printable(&file.to_string_lossy())))
        .unwrap_or_default();
    if report.is_refusal() {
        return report
            .findings
            .iter()
            .map(|finding| format!("{name}not checked [{}]: {}\n", finding.rule, finding.message))
            .collect();
    }
    let mut out = String::new();
    for finding in report.findings.iter().filter(|finding| notes || finding.severity > Severity::Note) {
        out += &render(finding, &renderer);
        out += "\n\n";
    }
    out += &name;
    let counts = [Severity::Error, Severity::Warning, Severity::Note]
        .map(|severity| (report.count(severity), severity.name()));
    let counts = listing(
        counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)),
        "and",
    );
    out += &match (report.ok(), counts.is_empty()) {
        (true, true) => "ok".to_owned(),
        (true, false) => format!("ok, with {counts}"),
        (false, _) => counts,
    };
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

/// The key and the message, on one line.
pub fn headline(finding: &Finding) -> String {
    let message = printable(&finding.message);
    if finding.path().steps().is_empty() {
        message.into_owned()
    } else {
        format!("{}: {message}", brief(&finding.path().to_string()))
    }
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

fn render(finding: &Finding, renderer: &Renderer) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut group = Group::with_title(level.primary_title(headline(finding)).id(finding.rule));
    group = with_label(group, &finding.primary, AnnotationKind::Primary);
    for label in &finding.related {
        group = with_label(group, label, AnnotationKind::Context);
    }
    if let Some(fix) = &finding.fix {
        let name = if fix.safe { "fix" } else { "unsafe fix" };
        group = group.element(Level::HELP.with_name(name).message(printable(&fix.title).into_owned()));
    }
    renderer.render(&[group])
}

fn with_label<'a>(group: Group<'a>, label: &Label, kind: AnnotationKind) -> Group<'a> {
    let Some((source, (line, column))) = label.source().zip(label.position()) else { return group };
    let path = printable(&source.path.to_string_lossy()).into_owned();
    let origin = Origin::path(path.clone()).line(line).char_column(column);
    let Some((text, caret, cut)) = label.place().map(|place| excerpt(&source.text, &place.span)) else {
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
    let mut before: Vec<char> = head.chars().rev().take_while(on_line).take(MARGIN + 1).map(shown).collect();
    let cut = before.len() > MARGIN;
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
