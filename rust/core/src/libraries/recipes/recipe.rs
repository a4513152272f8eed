//! The settings that a framework is started with, from a recipe and from the words of its command.

use std::borrow::Cow;

use super::Framework;
use super::framework::MEGATRON_KEYS;
use super::reading::through_flag;
use crate::finding::{Known, Origin, Reason};
use crate::libraries::argparse::{Flag, FlagProblem, Parser};
use crate::schema::{Key, KeyId, Schema, Settings};
use crate::value::{Map, Text, Value};

/// One value that a framework is given.
#[derive(Clone, Debug)]
pub struct Given {
    pub name: Text,
    pub value: Known<Value>,
    pub origin: Origin,
}

/// What a framework does with a key that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strangers {
    Refused,
    Dropped,
    /// The program, a plugin or a back end has further keys, for this reason.
    MayBeKnown(&'static str),
}

#[derive(Debug)]
pub struct Recipe {
    pub framework: Framework,
    /// The framework's command, which names its start-up checks: `train`, or ms-swift's `sft`, `pt` or `rlhf`.
    pub command: &'static str,
    /// The whole file, or else the command.
    pub origin: Origin,
    /// The framework's own keys.
    pub own: Option<Settings>,
    /// The Trainer's arguments, which all but Axolotl take under their own names.
    pub trainer_schema: &'static Schema,
    /// The release is the one that will run. If not, that may have keys which no known release has.
    pub has_settled_release: bool,
    /// One value for each name, in the order written.
    pub given: Vec<Given>,
    /// Flags that lose to the recipe, each with the key that wins.
    pub overridden: Vec<(Origin, Origin)>,
    /// The words that the framework's parser refuses, unknown flags aside.
    pub problems: Vec<FlagProblem>,
    /// Why there may be more settings than these.
    pub may_have_more: Option<Reason>,
    /// The environment tells the framework to accept any key.
    pub allows_strangers: bool,
    /// The names that the program which reads a recipe of the kind `Trl` is seen to take.
    pub program_keys: Vec<Text>,
    /// What that program does with other names, if those are all.
    pub program_strangers: Option<Strangers>,
    /// Text that the program gets in place of the number or flag that it spells.
    pub left_as_text: Vec<(Origin, Value)>,
}

impl Recipe {
    /// A recipe with nothing set. `schema` is that of the framework's library.
    pub fn new(
        framework: Framework,
        schema: Option<&'static Schema>,
        trainer_schema: &'static Schema,
        origin: Origin,
    ) -> Self {
        Self {
            framework,
            command: if framework == Framework::Swift { "sft" } else { "train" },
            own: schema.map(|schema| Settings::empty(schema, (), origin.holder.clone())),
            origin,
            trainer_schema,
            has_settled_release: false,
            given: Vec::new(),
            overridden: Vec::new(),
            problems: Vec::new(),
            may_have_more: None,
            allows_strangers: false,
            program_keys: Vec::new(),
            program_strangers: None,
            left_as_text: Vec::new(),
        }
    }

    pub fn schema(&self) -> Option<&'static Schema> {
        self.own.as_ref().map(|own| own.schema)
    }

    /// Whether the release has a trait that its overlay gives the recipe as a whole.
    pub fn release_has(&self, fact: &str) -> bool {
        self.schema().is_some_and(|schema| schema.key(KeyId::ROOT).facts.is_on(fact))
    }

    /// The section of keys that differ under this command.
    fn command_section(&self) -> Option<&'static Key> {
        let schema = self.schema().filter(|_| self.framework == Framework::Swift)?;
        let name: Text = "swift ".chars().chain(self.command.chars()).collect();
        Some(schema.key(schema.key(KeyId::ROOT).child(&name)?.0))
    }

    /// The framework's own key of a name.
    pub fn own_key(&self, name: &str) -> Option<&'static Key> {
        self.own_key_under(self.command_section(), name)
    }

    fn own_key_under(&self, command_section: Option<&Key>, name: &str) -> Option<&'static Key> {
        let schema = self.schema()?;
        let of_command = command_section.and_then(|section| section.child(name));
        of_command.or(schema.key(KeyId::ROOT).child(name)).map(|(id, _)| schema.key(id))
    }

    /// The argument of the Trainer that the framework takes under this very name.
    pub fn trainer_key(&self, name: &str) -> Option<&'static Key> {
        let (id, _) = self.trainer_schema.key(KeyId::ROOT).child(name)?;
        (self.framework != Framework::Axolotl).then(|| self.trainer_schema.key(id))
    }

    pub fn key(&self, name: &str) -> Option<&'static Key> {
        self.own_key(name).or_else(|| self.trainer_key(name))
    }

    /// Every key that the framework takes.
    pub fn keys(&self) -> impl Iterator<Item = &'static Key> + Clone {
        let all = self.schema().into_iter().chain([self.trainer_schema]).flat_map(Schema::keys);
        let section = self.command_section();
        all.filter(move |key| {
            let is_reachable =
                key.parent == KeyId::ROOT || section.is_some_and(|section| section.id == key.parent);
            let chosen = || self.own_key_under(section, key.name).or_else(|| self.trainer_key(key.name));
            is_reachable
                && chosen().is_some_and(|chosen| std::ptr::eq(chosen, *key))
                && !key.name.contains(' ')
        })
    }

    /// The parser of the framework's flags.
    pub fn parser(&self) -> Parser {
        let flags = self.keys().filter_map(Flag::of_key).map(Cow::Borrowed).collect();
        Parser { flags, allows_abbreviation: true, stops_at_program: false }
    }

    pub fn get(&self, name: &str) -> Option<&Given> {
        self.given.iter().find(|given| given.name == name)
    }

    pub fn value(&self, name: &str) -> Option<&Value> {
        self.get(name)?.value.value()
    }

    /// Sets a value in place of any that its name has.
    pub fn set(&mut self, given: Given) {
        if let (Some(key), Some(own)) = (self.own_key(&given.name), &mut self.own) {
            own.set_known(key.id, given.value.clone(), given.origin.clone());
        }
        self.given.retain(|other| other.name != given.name);
        self.given.push(given);
    }

    /// Sets the keys of a recipe's file. `top` is the whole of it.
    pub fn set_all(&mut self, config: &Map, top: &Origin) {
        for (name, value) in config.iter().take(MOST_KEYS) {
            let origin = top.child(name.clone());
            if is_placeholder(value) {
                let value = Known::unknown(format!("{origin} is a placeholder"));
                self.set(Given { name: name.clone(), value, origin });
                continue;
            }
            let flag = self.key(name).filter(|_| self.framework == Framework::Swift).and_then(Flag::of_key);
            let value = match flag.map_or_else(|| Ok(value.clone()), |flag| through_flag(flag, value)) {
                Ok(value) => Known::Is(value, origin.clone()),
                Err(kind) => {
                    self.problems.push(FlagProblem { origin: origin.clone(), kind });
                    Known::Bad
                }
            };
            self.set(Given { name: name.clone(), value, origin });
        }
        if config.len() > MOST_KEYS {
            self.may_have_more = Some(format!("the recipe has more than {MOST_KEYS} keys").into());
        }
    }

    /// Allows for a script that edits the recipe's file. An edit must name a key or its value, or else add keys.
    pub fn doubt_what_is_in(&mut self, script: &str) {
        let reason = Reason::from("the script edits the recipe");
        let is_named = |given: &Given| {
            let text = given.value.value().and_then(Value::as_text);
            script.contains(given.name.as_str()) || text.is_some_and(|text| script.contains(text))
        };
        let doubted: Vec<_> = self
            .given
            .iter()
            .filter(|given| !given.origin.is_in_script() && is_named(given))
            .cloned()
            .collect();
        for given in doubted {
            self.set(Given { value: Known::Unknown(reason.clone()), ..given });
        }
        self.problems.retain(|problem| problem.origin.is_in_script());
        self.may_have_more = Some(reason);
    }

    /// Chooses the command that a lone recipe of ms-swift is for.
    pub fn infer_command(&mut self, config: &Map) {
        let only_rlhf_has = |name: &str| {
            self.key(name).is_none()
                && self.schema().is_some_and(|schema| schema.find(&format!("swift rlhf.{name}")).is_some())
        };
        if config.iter().take(MOST_KEYS).any(|(name, _)| only_rlhf_has(name)) {
            self.command = "rlhf";
        }
    }

    /// Whether the framework hands the recipe to Megatron, whose arguments and checks are not known.
    pub fn is_for_megatron(&self) -> bool {
        matches!(self.framework, Framework::LlamaFactory | Framework::Swift)
            && !self.origin.is_in_script()
            && MEGATRON_KEYS.iter().any(|name| self.get(name).is_some() && self.key(name).is_none())
    }

    /// The plugins that an Axolotl recipe loads, by dotted name.
    pub fn plugins(&self) -> impl Iterator<Item = &str> {
        self.value("plugins").and_then(Value::as_list).unwrap_or_default().iter().filter_map(Value::as_text)
    }

    pub fn strangers(&self) -> Strangers {
        match self.framework {
            Framework::Trl => self
                .program_strangers
                .unwrap_or(Strangers::MayBeKnown("only the program that reads the recipe can tell")),
            _ if self.is_for_megatron() => Strangers::MayBeKnown("Megatron's arguments are not known"),
            Framework::Axolotl if self.plugins().any(|name| !name.starts_with("axolotl.integrations.")) => {
                Strangers::MayBeKnown("a plugin from outside Axolotl may read them")
            }
            Framework::Axolotl => Strangers::Dropped,
            _ if self.allows_strangers || self.value("ignore_args_error").is_some_and(Value::is_truthy) => {
                Strangers::Dropped
            }
            _ => Strangers::Refused,
        }
    }

    /// The values whose names the framework does not know.
    pub fn unknown(&self) -> impl Iterator<Item = &Given> {
        // Both set the variables of the environment from such a section.
        let variables = match self.framework {
            Framework::Trl => "env",
            Framework::Swift if self.release_has("takes_recipe_first") => "ENV",
            _ => "",
        };
        self.given.iter().filter(move |given| {
            let is_known = self.program_strangers.is_none() && self.key(&given.name).is_some()
                || self.program_keys.contains(&given.name);
            !is_known && given.name != variables
        })
    }
}

/// Whether something is evidently meant to fill the value in before the framework sees it.
fn is_placeholder(value: &Value) -> bool {
    value.as_text().is_some_and(|text| text.contains("${") || text.starts_with('$') || text.starts_with("{{"))
}

/// So many keys of a recipe are looked at. The largest framework has a quarter as many.
const MOST_KEYS: usize = 2000;
