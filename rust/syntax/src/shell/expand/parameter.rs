//! `$name` and the forms of `${...}`.

use std::sync::Arc;

use super::lookup::count;
use super::{Chunk, Mode};
use crate::shell::fault::FaultKind;
use crate::shell::parse::tree::{Index, Operation, Parameter, Part};
use crate::shell::run::Shell;
use crate::shell::state::{Flow, Key, Status};
use crate::shell::text::{Field, Hole, HoleKind, Text};

/// What a parameter holds. A lone value that is unset has no field.
struct Found {
    fields: Vec<Field>,
    is_list: bool,
    is_joined: bool,
}

impl Found {
    fn one(text: Option<Text>) -> Self {
        Self { fields: text.map(Field::from).into_iter().collect(), is_list: false, is_joined: false }
    }
}

impl Shell<'_> {
    pub(super) fn add_parameter(&mut self, parameter: &Parameter, mode: Mode, chunks: &mut Vec<Chunk>) {
        let place = self.place(&parameter.span);
        let written = || self.script.text.as_str()[parameter.span.clone()].replace('\0', "...");
        let mut found = match &parameter.operation {
            Operation::Bad if !written().contains("...") => {
                self.fault(FaultKind::BadSubstitution(written()), place, None);
                (self.state.flow, self.state.status) = (Flow::Abandon, Status::FAILURE);
                return;
            }
            Operation::Bad | Operation::Other | Operation::Names => Found::one(Some(Text::unknown(
                format!("{} is a form that is not followed", written()),
                HoleKind::Any,
            ))),
            _ => self.find(parameter),
        };
        self.note_read(&parameter.name, place.clone(), found.fields.iter_mut().map(|field| &mut field.text));
        if let Operation::Default { sign, has_colon, word } = &parameter.operation {
            let start = chunks.len();
            if self.add_default(parameter, &mut found, (*sign, *has_colon, word), mode, chunks) {
                let texts = chunks[start..].iter_mut().filter_map(|chunk| match chunk {
                    Chunk::Text(field, _) => Some(&mut field.text),
                    Chunk::Break => None,
                });
                return self.note_read(&parameter.name, place, texts);
            }
        } else if found.fields.is_empty()
            && !found.is_list
            && self.state.options.nounset
            && parameter.name != "!"
        {
            self.fault(FaultKind::Unbound(parameter.name.to_string()), place, None);
            return self.exit(Status::FAILURE);
        }
        if !found.is_list && found.fields.is_empty() {
            found.fields.push(Field::default());
        }
        self.operate(parameter, &mut found);
        if found.is_joined && mode == Mode::Quoted {
            let between: String = self.separators().chars().take(1).collect();
            found = Found::one(Some(Text::join(found.fields.iter().map(|field| &field.text), &between)));
        }
        for (index, field) in found.fields.into_iter().enumerate() {
            chunks.extend((index > 0).then_some(Chunk::Break));
            chunks.push(Chunk::Text(field, mode));
        }
    }

    fn find(&mut self, parameter: &Parameter) -> Found {
        let name = parameter.name.as_str();
        if matches!(name, "#" | "@" | "*")
            && self.state.has_callers_arguments
            && self.state.arguments.is_empty()
        {
            self.presumed =
                Some(Arc::new(Hole { reason: "no arguments are given".into(), kind: HoleKind::Argument }));
        }
        let text = match &parameter.index {
            Index::At(index) => {
                let index = self.expand_text(index);
                self.element(name, &index)
            }
            Index::None if !matches!(name, "@" | "*") => self.lookup(name),
            index => {
                return self.find_all(name, matches!(index, Index::All { is_joined: true }) || name == "*");
            }
        };
        let Some(target) = text.as_ref().filter(|_| parameter.is_indirect) else { return Found::one(text) };
        match target.known().map(|name| (name, name.strip_suffix(']').and_then(|rest| rest.split_once('['))))
        {
            None => Found::one(Some(target.blurred(HoleKind::Any))),
            Some((name, None)) => Found::one(self.lookup(name)),
            Some((_, Some((name, all @ ("@" | "*"))))) => self.find_all(name, all == "*"),
            Some((_, Some((name, index)))) => Found::one(self.element(name, &Text::computed(index))),
        }
    }

    fn find_all(&self, name: &str, is_joined: bool) -> Found {
        Found {
            fields: self.elements(name).into_iter().map(|(_, field)| field).collect(),
            is_list: true,
            is_joined,
        }
    }

    /// Handles `${name:-word}` and its kin. Says whether the word was added; if not, `found` is the result.
    fn add_default(
        &mut self,
        parameter: &Parameter,
        found: &mut Found,
        (sign, has_colon, word): (u8, bool, &[Part]),
        mode: Mode,
        chunks: &mut Vec<Chunk>,
    ) -> bool {
        let name = parameter.name.as_str();
        let whole = Text::join(found.fields.iter().map(|field| &field.text), " ");
        let is_variable = self.state.variables.contains_key(name);
        let is_set = match whole.left_to_caller() {
            Some(_) if !has_colon && is_variable => Some(true),
            Some(hole) => {
                if word.is_empty() || sign == b'+' {
                    self.presumed = Some(hole.clone());
                }
                Some(false)
            }
            None if found.fields.is_empty() => Some(false),
            None if whole.is_filled() => Some(true),
            None if whole.is_empty() => Some(!has_colon),
            None => None,
        };
        match (sign, is_set) {
            (b'?', Some(false)) => {
                // The script demands the value, so its caller gives one.
                let reason =
                    whole.hole().map_or_else(|| format!("${name} is not set"), |hole| hole.reason.clone());
                let given = Text::unknown(reason, HoleKind::NotEmpty).derived_from(&whole);
                if crate::shell::parse::is_name(name)
                    && matches!(parameter.index, Index::None)
                    && !parameter.is_indirect
                {
                    self.assign_text(name, given.clone());
                    self.variable_mut(name).is_exported |= !is_variable;
                }
                *found = Found::one(Some(given));
            }
            (b'-', Some(false)) | (b'+', Some(true)) => {
                chunks.extend(
                    (mode == Mode::Quoted)
                        .then(|| Chunk::Text(Field::default(), mode))
                        .filter(|_| word.is_empty()),
                );
                self.add_chunks(word, mode, chunks);
                return true;
            }
            (b'=', Some(false)) => {
                let mut value = self.expand_text(word);
                self.assign_text(name, value.clone());
                value.note_read(&Arc::new(crate::shell::Expansion {
                    name: name.into(),
                    place: self.place(&parameter.span),
                }));
                *found = Found::one(Some(value));
            }
            (b'+', Some(false)) => found.fields.clear(),
            (b'+', None) => *found = Found::one(Some(whole.blurred(HoleKind::Any))),
            (b'-' | b'=', None) if !found.is_list => {
                let kind = if word.is_empty() { HoleKind::Any } else { HoleKind::NotEmpty };
                *found = Found::one(Some(whole.blurred(kind)));
            }
            _ => {}
        }
        false
    }

    fn operate(&mut self, parameter: &Parameter, found: &mut Found) {
        match &parameter.operation {
            Operation::Length if found.is_list => *found = Found::one(Some(count(&found.fields))),
            Operation::Keys => {
                let key = |(key, field): (Key, Field)| match key {
                    _ if field.may_split => {
                        Field { text: field.text.blurred(HoleKind::Any), may_split: true }
                    }
                    Key::Number(number) => Text::computed(number.to_string()).into(),
                    Key::Name(name) => Text::computed(name).into(),
                };
                found.fields = self.elements(&parameter.name).into_iter().map(key).collect();
            }
            Operation::Slice { offset, length } => self.slice(parameter, offset, length.as_deref(), found),
            Operation::Strip { is_suffix, is_longest, pattern } => {
                let pattern = self.pattern(pattern);
                for field in &mut found.fields {
                    field.text = self.strip(&field.text, &pattern, *is_suffix, *is_longest);
                }
            }
            Operation::Replace { mode, pattern, with } => {
                let (pattern, with) = (self.pattern(pattern), self.expand_text(with));
                for field in &mut found.fields {
                    field.text = self.replace(&field.text, &pattern, *mode, &with);
                }
            }
            Operation::Length | Operation::Case { .. } | Operation::Quote => {
                for Field { text, .. } in &mut found.fields {
                    *text = match (&parameter.operation, text.known()) {
                        (Operation::Quote, _) => shell_quoted(text),
                        (Operation::Length, None) => text.blurred(HoleKind::Number),
                        (_, None) => {
                            text.blurred(text.left_to_caller().map_or(HoleKind::Any, |hole| hole.kind))
                        }
                        (Operation::Case { is_upper, is_all }, Some(known)) => {
                            let first = known.chars().next().map_or(0, char::len_utf8);
                            let (changed, rest) = known.split_at(if *is_all { known.len() } else { first });
                            let changed =
                                if *is_upper { changed.to_uppercase() } else { changed.to_lowercase() };
                            Text::computed(changed + rest).derived_from(text)
                        }
                        (_, Some(known)) => Text::computed(known.chars().count().to_string()),
                    };
                }
            }
            _ => {}
        }
    }

    fn slice(&mut self, parameter: &Parameter, offset: &[Part], length: Option<&[Part]>, found: &mut Found) {
        let mut number = |parts| {
            let expression = self.expand_quoted(parts);
            self.calculate(&expression)
        };
        let bounds = number(offset).and_then(|offset| Ok((offset, length.map(number).transpose()?)));
        if matches!(parameter.name.as_str(), "@" | "*") {
            found.fields.insert(0, self.state.script_name.clone().into());
        }
        let range = |total: usize, (offset, length): (i64, Option<i64>)| {
            let total = total as i64;
            let start = if offset < 0 { total.saturating_add(offset) } else { offset };
            let end =
                length.map_or(total, |length| if length < 0 { total } else { start }.saturating_add(length));
            if start < 0 || start > total { 0..0 } else { start as usize..end.clamp(start, total) as usize }
        };
        let unsure = found
            .fields
            .iter()
            .find(|field| if found.is_list { field.may_split } else { field.text.hole().is_some() });
        let bounds = bounds
            .and_then(|bounds| unsure.map_or(Ok(bounds), |field| Err(field.text.blurred(HoleKind::Any))));
        found.fields = match bounds {
            Err(unknown) => vec![Field { text: unknown.blurred(HoleKind::Any), may_split: found.is_list }],
            Ok(bounds) if found.is_list => found.fields[range(found.fields.len(), bounds)].to_vec(),
            Ok(bounds) => {
                let text = &found.fields[0].text;
                let byte = |index| text.as_str().char_indices().nth(index).map_or(text.len(), |(at, _)| at);
                let range = range(text.as_str().chars().count(), bounds);
                vec![text.slice(byte(range.start)..byte(range.end)).into()]
            }
        };
    }
}

/// The text in single quotes, so that a shell reads it back as one word.
pub fn shell_quoted(text: &Text) -> Text {
    let parts: Vec<Text> = text.as_str().split('\'').map(|part| text.part(part)).collect();
    Text::join([&Text::default(), &Text::join(&parts, "'\\''"), &Text::default()], "'")
}
