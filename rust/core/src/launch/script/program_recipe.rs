//! The recipe of `train.py --config x.yaml` or `train.py x.yaml`.

use super::frameworks::{YAML, has_ending};
use super::program::{ProgramParser, Supplier};
use super::{Invocation, LauncherKind};
use crate::finding::Known;
use crate::launch::{Launch, LaunchOptions};
use crate::libraries::argparse::{Declared, FlagProblem, FlagType, FlagValue, Parsed, Takes};
use crate::libraries::recipes::{Framework, Given, Recipe, Strangers};
use crate::libraries::trl::TRL;
use crate::schema::Version;
use crate::shell::Word;

/// From this release on, TRL's parser refuses a key of `--config` that no class has, unless told otherwise.
const PARSER_REFUSES_UNKNOWN_KEYS: Version = Version(0, 18, 0);

impl Launch {
    /// Puts the values of the program's recipe before those of its flags, which win.
    ///
    /// `seen` is the word that the program is seen to read such a file from. Without one, a YAML file counts if its
    /// keys are a recipe's, and it sets the Trainer's arguments only if the program's parser is not fully known.
    pub(super) fn lay_recipe_under(
        &mut self,
        parsed: &mut Parsed,
        seen: Option<&Word>,
        (declared, flags): (&Declared, &ProgramParser),
        invocation: &Invocation,
        options: &LaunchOptions,
    ) -> Option<()> {
        let words = invocation.launcher_flags.rest.get(1..)?;
        let word = seen.cloned().or_else(|| likely_recipe(words))?;
        let mut recipe = self.new_recipe(Framework::Trl, invocation.origin(), options);
        let (files, unusable, unchecked) =
            (self.files.len(), self.unusable_files.len(), self.unchecked.len());
        self.read_named_recipe(&mut recipe, &word, invocation, options);
        let config =
            self.files.first().filter(|_| self.files.len() > files).and_then(|file| file.config.as_ref());
        if seen.is_none() && config.and_then(Framework::of).is_none() {
            // Hydra and the like look for a bare name in folders of their own.
            let is_path = word.known().is_some_and(|name| name.contains('/'));
            self.unusable_files.truncate(if is_path { usize::MAX } else { unusable });
            self.unchecked.truncate(unchecked);
            self.files.drain(..self.files.len() - files);
            return None;
        }
        let is_first_word = words.first().is_some_and(|first| first.place.span == word.place.span);
        let is_closed = seen.is_some() && flags.open_because.is_none();
        let own = flags.flags().filter(|(_, supplier)| *supplier != Supplier::Guess);
        recipe.program_keys = own.map(|(flag, _)| flag.name.clone()).collect();
        // TRL's command hands the keys that are left over to its launcher.
        if is_closed && invocation.launcher != LauncherKind::Framework(Framework::Trl) {
            let ignores = declared.ignores_unknown() || declared.ignores_unknown_keys();
            let refuses = !ignores
                && (is_first_word
                    || self.releases.choose(&TRL, options).asked >= PARSER_REFUSES_UNKNOWN_KEYS);
            recipe.program_strangers = Some(if refuses { Strangers::Refused } else { Strangers::Dropped });
        }
        convert_text(&mut recipe, flags, is_first_word && seen.is_some());
        if seen.is_some() || flags.open_because.is_some() {
            let unset = recipe
                .given
                .iter()
                .filter(|given| flags.stored_as(&given.name).is_some() && parsed.get(&given.name).is_none());
            let values: Vec<_> = unset
                .cloned()
                .map(|Given { name, value, origin }| FlagValue { name, value, origin })
                .collect();
            parsed.values.splice(0..0, values);
        }
        self.recipe = Some(Box::new(recipe));
        Some(())
    }
}

fn likely_recipe(words: &[Word]) -> Option<Word> {
    const ATTACHED: &str = "--config=";
    let after_flag =
        words.windows(2).find(|pair| pair[0].known() == Some("--config")).map(|pair| pair[1].clone());
    let attached =
        || Some(words.iter().find(|word| word.text_with("?").starts_with(ATTACHED))?.after(ATTACHED.len()));
    after_flag.or_else(attached).or(words.first().cloned()).filter(|word| has_ending(word, &YAML))
}

/// TRL's parser converts a recipe's text as it would a flag's. Transformers' takes the file's values as they are.
fn convert_text(recipe: &mut Recipe, flags: &ProgramParser, takes_values_as_they_are: bool) {
    for Given { name, value, origin } in &mut recipe.given {
        let Some((flag, supplier)) = flags.stored_as(name) else { continue };
        let is_scalar = matches!(flag.flag_type, FlagType::Int | FlagType::Float | FlagType::Bool)
            && matches!(flag.takes, Takes::One | Takes::Optional);
        match value
            .value()
            .and_then(|value| value.as_text())
            .filter(|_| is_scalar)
            .map(|text| flag.convert_one(text))
        {
            Some(Ok(converted)) => {
                if takes_values_as_they_are {
                    recipe.left_as_text.push((origin.clone(), converted.clone()));
                }
                *value = Known::Is(converted, origin.clone());
            }
            Some(Err(kind)) if supplier != Supplier::Guess && !takes_values_as_they_are => {
                recipe.problems.push(FlagProblem { origin: origin.clone(), kind });
                *value = Known::Bad;
            }
            _ => {}
        }
    }
}
