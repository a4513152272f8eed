//! How LLaMA-Factory, ms-swift and Axolotl each read the words of their command.

use super::Invocation;
use super::frameworks::{YAML, flags_handed_on, has_ending};
use crate::finding::{Known, Origin};
use crate::launch::{Launch, LaunchOptions};
use crate::libraries::argparse::{FlagProblem, FlagValue, Parsed, Parser, ProblemKind};
use crate::libraries::recipes::{Framework, Given, Recipe, scalar};
use crate::shell::Word;
use crate::value::Value;

const YAML_OR_JSON: [&str; 3] = [".yaml", ".yml", ".json"];

fn given(name: &str, value: Known<Value>, origin: Origin) -> Given {
    Given { name: name.into(), value, origin }
}

/// Turns the words of one command into a recipe.
pub(super) struct WordReader<'a> {
    pub launch: &'a mut Launch,
    pub recipe: Recipe,
    pub invocation: &'a Invocation,
    pub options: &'a LaunchOptions,
}

impl WordReader<'_> {
    fn read_file(&mut self, word: &Word) {
        self.launch.read_named_recipe(&mut self.recipe, word, self.invocation, self.options);
    }

    fn read_flags(&mut self, words: &[Word]) {
        let Parsed { values, problems, may_have_more, .. } = self.recipe.parser().parse(words);
        for FlagValue { name, value, origin } in values {
            self.recipe.set(Given { name, value, origin });
        }
        for FlagProblem { origin, kind } in problems {
            match kind {
                ProblemKind::Unknown { value } => {
                    let name = origin.path.name().strip_prefix("--").unwrap_or(origin.path.name()).to_owned();
                    // A known name is spelt in a way that the parser does not take, so it must not bind.
                    let name = if self.recipe.key(&name).is_some() { origin.path.name() } else { &name };
                    self.recipe.set(given(name, value, origin.clone()));
                }
                kind => self.recipe.problems.push(FlagProblem { origin, kind }),
            }
        }
        self.recipe.may_have_more = self.recipe.may_have_more.take().or(may_have_more);
    }

    fn refuse(&mut self, word: &Word, expected: &str) {
        let kind = ProblemKind::BadValue { text: word.text_with(""), expected: expected.to_owned() };
        self.recipe
            .problems
            .push(FlagProblem { origin: Origin::in_script(word.place.clone(), "recipe"), kind });
        self.recipe.may_have_more = Some("its command is refused".into());
    }

    /// Upstream: `read_args` in hparams/parser.py.
    pub fn llamafactory(&mut self, words: &[Word]) {
        let may_be_file = |word: &Word| {
            has_ending(word, &YAML_OR_JSON) || word.known().is_none() && !word.text_with("").starts_with('-')
        };
        let Some((file, overrides)) = words.split_first().filter(|(first, _)| may_be_file(first)) else {
            return self.read_flags(words);
        };
        if has_ending(file, &[".json"]) && self.recipe.release_has("fails_on_json") {
            return self.refuse(file, "a YAML file, since this release cannot load JSON");
        }
        if has_ending(file, &[".yml"]) && !self.recipe.release_has("takes_yml") {
            return self.refuse(file, "a name that ends in .yaml in this release");
        }
        if overrides.iter().any(|word| word.known().is_some())
            && file.known().is_some()
            && !self.recipe.release_has("takes_overrides")
        {
            return self.refuse(&overrides[0], "nothing after the recipe in this release");
        }
        self.read_file(file);
        if file.known().is_none() && !has_ending(file, &YAML_OR_JSON) {
            return;
        }
        let mut follows_flag = false;
        for word in overrides {
            let start = word.text.as_ref().map_or_else(|unknown| unknown.prefix.as_str(), String::as_str);
            let (name, text) = start.split_once('=').map_or((start, None), |(name, text)| (name, Some(text)));
            let origin = Origin::in_script(word.place.clone(), name);
            // The value of a flag is one more stranger, which the finding about the flag stands for.
            if std::mem::replace(&mut follows_flag, name.starts_with("--") && text.is_none())
                && text.is_none()
                && !follows_flag
            {
                continue;
            }
            match (&word.text, text, name.split_once('.').filter(|_| text.is_some())) {
                (Err(unknown), None, _) => self.recipe.may_have_more = Some(unknown.reason.as_str().into()),
                (Err(unknown), ..) => {
                    self.recipe.set(given(name, Known::unknown(unknown.reason.as_str()), origin))
                }
                (_, _, Some((section, _))) => {
                    self.recipe.set(given(section, Known::unknown("a part of it is overridden"), origin))
                }
                (_, text, _) => self.recipe.set(given(
                    name,
                    Known::Is(text.map_or(Value::Null, scalar), origin.clone()),
                    origin,
                )),
            }
        }
    }

    /// Upstream: cli/main.py.
    pub fn swift(&mut self, words: &[Word], is_launcher: bool) {
        let config_at = words.iter().position(|word| word.known() == Some("--config"));
        match (words.first(), config_at) {
            (Some(first), _)
                if has_ending(first, &YAML_OR_JSON)
                    && is_launcher
                    && self.recipe.release_has("takes_recipe_first") =>
            {
                self.read_file(first);
                self.read_flags(&words[1..]);
            }
            (Some(first), _) if has_ending(first, &[".json"]) => {
                self.recipe.may_have_more =
                    Some("this release reads a JSON file in a way that is not followed".into());
            }
            (_, Some(at))
                if at + 1 < words.len() && is_launcher && self.recipe.release_has("takes_config_flag") =>
            {
                // The file's settings are put after the flags, so they win.
                self.read_flags(&[&words[..at], &words[at + 2..]].concat());
                let flags = self.recipe.given.clone();
                self.read_file(&words[at + 1]);
                for flag in flags {
                    let winner = self
                        .recipe
                        .get(&flag.name)
                        .filter(|key| !key.origin.is_in_script() && key.value.value() != flag.value.value());
                    let winner = winner.map(|key| key.origin.clone());
                    self.recipe.overridden.extend(winner.map(|key| (flag.origin, key)));
                }
            }
            _ => {
                self.read_flags(words);
                // The command is refused for this one word, and what the file holds would only be missed besides.
                if config_at.is_some() || words.first().is_some_and(|first| has_ending(first, &YAML)) {
                    self.recipe.may_have_more = Some("its recipe is not read".into());
                }
            }
        }
    }

    /// Upstream: `train` in cli/main.py, and `load_cfg` in cli/config.py.
    pub fn axolotl(&mut self, words: &[Word]) {
        let own = words.split(|word| word.known() == Some("--")).next().unwrap_or_default();
        if own.len() + 1 < words.len() {
            self.launch.unchecked.push(flags_handed_on(Framework::Axolotl));
        }
        let is_value = |at: usize| {
            at > 0 && matches!(own[at - 1].known(), Some("--sweep" | "--cloud" | "--config_file"))
        };
        let file_at = (0..own.len()).find(|at| has_ending(&own[*at], &YAML) && !is_value(*at));
        let Some(at) = file_at.filter(|at| !own[*at].text_with("").starts_with("https://")) else {
            self.recipe.may_have_more = Some("its recipe is not known".into());
            return;
        };
        self.read_file(&own[at]);
        let untyped = Parser { flags: Vec::new(), allows_abbreviation: false, stops_at_program: false };
        for parsed in [untyped.parse(&own[..at]), untyped.parse(&own[at + 1..])] {
            self.recipe.may_have_more = self.recipe.may_have_more.take().or(parsed.may_have_more);
            for FlagProblem { origin, kind } in parsed.problems {
                let ProblemKind::Unknown { value } = kind else { continue };
                let name = origin.path.name().trim_start_matches('-').replace('-', "_");
                let negated = name.strip_prefix("no_").filter(|name| self.recipe.key(name).is_some());
                let value = value.convert(|value| {
                    Some(if negated.is_some() {
                        false.into()
                    } else {
                        value.as_text().map_or_else(|| value.clone(), scalar)
                    })
                });
                match (negated.unwrap_or(&name), name.split_once('.').or(name.split_once("__"))) {
                    (name, _) if self.recipe.key(name).is_some() => {
                        self.recipe.set(given(name, value, origin.clone()))
                    }
                    (_, Some((section, _))) => self.recipe.set(given(
                        section,
                        Known::unknown("a part of it is overridden"),
                        origin.clone(),
                    )),
                    ("sweep", _) => self.recipe.may_have_more = Some("a sweep adds settings".into()),
                    _ => {}
                }
            }
        }
    }
}
