//! A rule's faulty and mended example, as Markdown. The head of the data file describes its format.

use std::fmt::Write;

const EXAMPLES: &str = include_str!("../../data/rule_examples.txt");
const FAULTY: &str = "< ";
const MENDED: &str = "> ";

/// The faulty or the mended form of an example.
#[derive(Default)]
struct Form {
    /// The arguments of `trainconf check`.
    arguments: &'static str,
    files: Vec<File>,
}

#[derive(PartialEq)]
struct File {
    name: &'static str,
    /// Such as the encoding that it is saved in.
    remark: Option<&'static str>,
    text: String,
}

/// The faulty form with all that it needs, and then what differs in the mended one. Empty if the rule has no example.
pub fn markdown(rule: &str) -> String {
    let mut sections = EXAMPLES.split("\n=== ").skip(1).filter_map(|section| section.split_once('\n'));
    let common = sections.next().map_or("", |(_, lines)| lines);
    let Some((_, lines)) = sections.find(|(name, _)| name.trim_end() == rule) else { return String::new() };
    let [faulty, mended] = [FAULTY, MENDED].map(|mark| Form::of(lines, mark).with_named_files(common));

    let mut out = format!("\n\n**Faulty**, for `trainconf check {}`:", faulty.arguments);
    faulty.files.iter().for_each(|file| file.write(&mut out));
    out += "\n\n**Mended**";
    if mended.arguments != faulty.arguments {
        let _ = write!(out, ", for `trainconf check {}`", mended.arguments);
    }
    let mut changed = mended.files.iter().filter(|file| !faulty.files.contains(file)).peekable();
    out += if changed.peek().is_some() { ":" } else { "." };
    changed.for_each(|file| file.write(&mut out));
    out
}

impl Form {
    /// The lines that have this mark or none.
    fn of(lines: &'static str, mark: &str) -> Self {
        let unmarked = |line: &'static str| match line {
            "" => Some(line),
            _ => line.strip_prefix(mark).or_else(|| line.strip_prefix("  ")),
        };
        let mut form = Self::default();
        for line in lines.lines().filter_map(unmarked) {
            if let Some(arguments) = line.strip_prefix("$ ") {
                form.arguments = arguments;
            } else if let Some(heading) = line.strip_prefix("--- ") {
                let (name, remark) =
                    heading.split_once(", ").map_or((heading, None), |(name, remark)| (name, Some(remark)));
                form.files.push(File { name, remark, text: String::new() });
            } else if let Some(file) = form.files.last_mut() {
                let _ = writeln!(file.text, "{line}");
            }
        }
        form
    }

    /// Adds those of the common files that it names and does not have.
    fn with_named_files(mut self, common: &'static str) -> Self {
        for file in Self::of(common, FAULTY).files {
            let is_named = self.files.iter().any(|own| own.text.contains(file.name));
            if is_named && self.files.iter().all(|own| own.name != file.name) {
                self.files.push(file);
            }
        }
        self
    }
}

impl File {
    fn write(&self, out: &mut String) {
        let Self { name, remark, text } = self;
        let language = name.rsplit('.').next().unwrap_or_default();
        let remark = remark.map(|remark| format!(", {remark}")).unwrap_or_default();
        let _ = write!(out, "\n\n`{name}`{remark}\n```{language}\n{}\n```", text.trim_end());
    }
}
