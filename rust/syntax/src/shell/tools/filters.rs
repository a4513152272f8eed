//! The simple uses of tools that turn text into text. Any other use gives `None`.

use super::numbers::bc;
use crate::limits::SCRIPT_VALUE_BYTES;
use crate::shell::builtins::{Flags, unescaped};
use crate::shell::run::Shell;
use crate::shell::text::Text;
use crate::shell::word::Word;

impl Shell<'_> {
    /// What the tool prints. `input` is set to what it reads.
    pub(super) fn filter(&mut self, name: &str, arguments: &[Word], input: &mut Text) -> Option<Text> {
        let (with_value, programs) = match name {
            "cut" => ("dfc", 0),
            "head" | "tail" => ("n", 0),
            "awk" => ("Fv", 1),
            "sed" | "grep" => ("", 1),
            "paste" => ("d", 0),
            "tr" => ("", 2),
            _ => ("", 0),
        };
        let flags = Flags::new(arguments, with_value);
        let (program, files) = flags.operands.split_at(programs.min(flags.operands.len()));
        *input = self.operand_text(files);
        let (input, text) = (&*input, input.known()?);
        if arguments.iter().any(|word| word.known().is_none())
            || files.len() > 1
            || !self.spend(text.len() / 4)
        {
            return None;
        }
        let program: Vec<&str> = program.iter().filter_map(Word::known).collect();
        let lines: Vec<&str> = text.split_terminator('\n').collect();
        let written = |lines: &[&str]| each_line(lines, |line| Some(input.part(line)));
        match (name, program.as_slice()) {
            ("bc", _) if flags.are_among("lq") => bc(text, flags.has('l')),
            ("wc", _) if files.is_empty() => {
                let count = match arguments {
                    [flag] if flag.known() == Some("-l") => text.matches('\n').count(),
                    [flag] if flag.known() == Some("-w") => text.split_ascii_whitespace().count(),
                    [flag] if flag.known() == Some("-c") => text.len(),
                    _ => return None,
                };
                Some(Text::computed(format!("{count}\n")))
            }
            ("head" | "tail", _) if flags.are_among("n0123456789") => {
                let short = arguments.first().and_then(Word::known).and_then(|flag| flag.strip_prefix('-'));
                let count = flags.get('n').map(Text::as_str).or(short).unwrap_or("10");
                let number = count.parse::<usize>().ok()?;
                written(match (name, count.starts_with('+')) {
                    ("head", _) => &lines[..number.min(lines.len())],
                    (_, true) => &lines[number.saturating_sub(1).min(lines.len())..],
                    _ => &lines[lines.len().saturating_sub(number)..],
                })
            }
            ("xargs", _) if !text.contains(['"', '\'', '\\']) => {
                let words: Vec<Text> = text.split_ascii_whitespace().map(|word| input.part(word)).collect();
                Some(Text::join([&Text::join(&words, " "), &Text::default()], "\n"))
            }
            ("paste", _) if flags.has('s') => {
                let between = flags.get('d').map_or("\t", Text::as_str);
                (between.len() == 1).then(|| Text::computed(lines.join(between) + "\n"))
            }
            ("rev", _) => {
                each_line(&lines, |line| Some(Text::computed(line.chars().rev().collect::<String>())))
            }
            ("tr", sets) => translate(text, sets, &flags),
            ("cut", _) if flags.are_among("dfc") => each_line(&lines, |line| cut(input, line, &flags)),
            ("awk", [program]) if flags.are_among("F") => {
                each_line(&lines, |line| awk(input, line, program, flags.get('F').map_or(" ", Text::as_str)))
            }
            ("grep", [pattern])
                if flags.are_among("qvEoc") && !(flags.has('o') && (flags.has('c') || flags.has('v'))) =>
            {
                let regex = self.regex(extended(pattern, flags.has('E'))?, text.len())?;
                let found: Vec<&str> = if flags.has('o') {
                    lines
                        .iter()
                        .flat_map(|line| regex.find_iter(line))
                        .map(|found| found.as_str())
                        .filter(|found| !found.is_empty())
                        .collect()
                } else {
                    lines.iter().copied().filter(|line| regex.is_match(line) != flags.has('v')).collect()
                };
                if flags.has('c') {
                    (!found.is_empty()).then(|| Text::computed(format!("{}\n", found.len())))
                } else {
                    written(&found)
                }
            }
            ("sed", [program]) if flags.are_among("Ere") => {
                let delimiter = program.strip_prefix('s')?.chars().next()?;
                let [_, pattern, with, mode @ ("" | "g")] = program.split(delimiter).collect::<Vec<_>>()[..]
                else {
                    return None;
                };
                let is_plain =
                    !with.contains(['\\', '&']) && with.len().saturating_mul(text.len()) < SCRIPT_VALUE_BYTES;
                let regex = self.regex(
                    extended(pattern, flags.has('E') || flags.has('r')).filter(|_| is_plain)?,
                    text.len(),
                )?;
                each_line(&lines, |line| {
                    Some(Text::computed(regex.replacen(
                        line,
                        usize::from(mode.is_empty()),
                        regex_lite::NoExpand(with),
                    )))
                })
            }
            _ => None,
        }
    }
}

fn each_line(lines: &[&str], change: impl Fn(&str) -> Option<Text>) -> Option<Text> {
    let mut output = Text::default();
    for line in lines {
        output.push(&change(line)?);
        output.push_str("\n");
    }
    Some(output)
}

/// The pattern, if it means the same to the regular expressions used here.
fn extended(pattern: &str, is_extended: bool) -> Option<&str> {
    let differs =
        pattern.replace("\\.", "").contains(|c| c == '\\' || (!is_extended && "+?(){}|".contains(c)));
    (!differs && !pattern.is_empty() && pattern.len() < 256).then_some(pattern)
}

fn translate(text: &str, sets: &[&str], flags: &Flags) -> Option<Text> {
    let members = |set: &str| {
        let set = set
            .replace("[:upper:]", "A-Z")
            .replace("[:lower:]", "a-z")
            .replace("[:digit:]", "0-9")
            .replace("[:space:]", " \t\n\r");
        let set = unescaped(&Text::computed(set));
        let (mut rest, mut all) = (set.as_str().as_bytes(), Vec::new());
        while let [first, after @ ..] = rest {
            let (last, after) =
                if let [b'-', last, after @ ..] = after { (last, after) } else { (first, after) };
            all.extend((*first..=*last).map(char::from));
            rest = after;
        }
        (set.as_str().is_ascii() && !set.as_str().contains("[:") && all.len() < 256).then_some(all)
    };
    let from = members(sets.first()?)?;
    Some(Text::computed(match sets {
        [_] if flags.has('d') && flags.are_among("dc") => {
            text.chars().filter(|c| from.contains(c) == flags.has('c')).collect::<String>()
        }
        [_, to] if flags.are_among("") => {
            let to = members(to)?;
            let last = to.last()?;
            text.chars()
                .map(|c| {
                    from.iter().rposition(|member| *member == c).map_or(c, |at| *to.get(at).unwrap_or(last))
                })
                .collect()
        }
        _ => return None,
    }))
}

fn cut(input: &Text, line: &str, flags: &Flags) -> Option<Text> {
    let list = flags.get('f').or(flags.get('c'))?.as_str();
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let number =
            |text: &str, absent| if text.is_empty() { Some(absent) } else { text.parse::<usize>().ok() };
        Some(number(first, 1)?..=number(last, usize::MAX)?)
    };
    let ranges: Vec<_> = list.split(',').map(range).collect::<Option<_>>().filter(|_| list.len() < 64)?;
    let delimiter = if flags.has('c') { "" } else { flags.get('d').map_or("\t", Text::as_str) };
    if !line.contains(delimiter) {
        return Some(input.part(line));
    }
    let fields: Vec<&str> =
        if flags.has('c') { line.matches(|_| true).collect() } else { line.split(delimiter).collect() };
    let is_kept = |(number, _): &(usize, &str)| ranges.iter().any(|range| range.contains(number));
    let kept: Vec<Text> = (1..).zip(fields).filter(is_kept).map(|(_, field)| input.part(field)).collect();
    Some(Text::join(&kept, delimiter))
}

/// `{print $2}`, `{print $NF}` and `{print NF}`.
fn awk(input: &Text, line: &str, program: &str, separator: &str) -> Option<Text> {
    let printed = program
        .trim()
        .strip_prefix('{')?
        .strip_suffix('}')?
        .trim()
        .trim_end_matches(';')
        .strip_prefix("print")?
        .trim();
    let fields: Vec<&str> = match separator {
        " " => line.split_ascii_whitespace().collect(),
        _ if separator.len() != 1 => return None,
        _ if line.is_empty() => Vec::new(),
        _ => line.split(separator).collect(),
    };
    let number = match printed {
        "NF" => return Some(Text::computed(fields.len().to_string())),
        "$NF" => fields.len(),
        _ => printed.strip_prefix('$')?.parse().ok()?,
    };
    Some(input.part(number.checked_sub(1).map_or(line, |index| fields.get(index).unwrap_or(&""))))
}
