//! The settings under which a conflict bites.

use std::fmt;

use serde::Deserialize;

use crate::text::listing;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// It is not so, or nothing says that it is.
    No,
    Likely,
    Sure,
}

/// Written as `name`, which is on, or as `name=one|other`. A leading `!` asks for the opposite.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Condition {
    /// One of [`FACTS`], a variable of the environment after `$`, or else an argument of the program.
    pub name: String,
    pub values: Vec<String>,
    pub is_negated: bool,
}

/// What is no single argument of a program, in words, and whether ordinary training has it.
const FACTS: [(&str, &str, bool); 19] = [
    ("trainer", "the Trainer", true),
    ("own_loop", "a loop written with Accelerate", false),
    ("deepspeed", "DeepSpeed", true),
    ("zero_stage", "ZeRO stage", true),
    ("auto_prefetch", "\"auto\" for stage3_prefetch_bucket_size", true),
    ("own_optimizer", "an optimizer in the DeepSpeed config", false),
    ("own_scheduler", "a scheduler in the DeepSpeed config", false),
    ("offloads_optimizer", "optimizer offload", false),
    ("accumulates", "gradient accumulation", true),
    ("several_processes", "several processes", true),
    ("fsdp", "FSDP", false),
    ("fsdp2", "FSDP 2", false),
    ("lora", "LoRA", true),
    ("4bit", "a 4-bit model", false),
    ("trl", "TRL's trainer for", true),
    ("launcher", "the launcher", true),
    ("framework", "the framework", false),
    ("model_type", "the model type", false),
    ("round_hidden_size", "a hidden size that 10 divides", false),
];

/// The methods that most users of TRL train with.
const USUAL_METHODS: [&str; 3] = ["SFT", "DPO", "GRPO"];

impl From<String> for Condition {
    fn from(text: String) -> Self {
        let plain = text.trim_start_matches('!');
        let (name, values) = plain.split_once('=').unwrap_or((plain, ""));
        let values = values.split_terminator('|').map(str::to_owned).collect();
        Self { name: name.to_owned(), values, is_negated: plain != text }
    }
}

impl Certainty {
    pub fn of(is_so: bool) -> Self {
        if is_so { Self::Sure } else { Self::No }
    }
}

impl Condition {
    pub fn allows(&self, value: &str) -> bool {
        self.values.iter().any(|allowed| allowed.eq_ignore_ascii_case(value))
    }

    /// Whether it holds for training that asks for nothing special.
    pub fn is_ordinary(&self) -> bool {
        match FACTS.iter().find(|(name, ..)| *name == self.name) {
            _ if self.allows("null") => !self.is_negated,
            _ if self.is_negated => true,
            Some(("trl", ..)) => USUAL_METHODS.iter().any(|method| self.allows(method)),
            Some((.., is_ordinary)) => *is_ordinary,
            None => false,
        }
    }
}

impl fmt::Display for Condition {
    /// A noun phrase to follow "with".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fact = FACTS.iter().find(|(name, ..)| *name == self.name);
        let name = fact.map_or(self.name.trim_start_matches('$'), |(_, words, _)| words);
        let values = listing(&self.values, "or");
        match (self.is_negated, values.as_str()) {
            (false, "") => f.write_str(name),
            (true, "") | (false, "null") => write!(f, "no {}", name.trim_start_matches("the ")),
            (true, "null") => write!(f, "{name} set"),
            (false, _) => write!(f, "{name} {values}"),
            (true, _) => write!(f, "{name} other than {values}"),
        }
    }
}
