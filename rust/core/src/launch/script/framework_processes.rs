//! How the frameworks' own commands start their processes.

use super::processes::text_of;
use super::{Invocation, LauncherKind, Start};
use crate::finding::{Holder, Known, Origin};
use crate::launch::{Launch, Processes};
use crate::libraries::recipes::startup::Surroundings;
use crate::libraries::recipes::{Framework, Recipe, changes};
use crate::libraries::torchrun::Rendezvous;
use crate::path::KeyPath;
use crate::shell::{Command, Word};

fn number(word: &Word, name: &str) -> Known<i64> {
    match text_of(word, name).convert(|text| text.trim().parse().ok()) {
        Known::Bad => Known::unknown(format!("{name} is no plain number")),
        number => number,
    }
}

/// Whether a variable of LLaMA-Factory is on, if that is known.
pub(super) fn switch(command: &Command, name: &str) -> Option<bool> {
    match command.exported(name) {
        Some(word) => Some(matches!(word.known()?.to_ascii_lowercase().as_str(), "1" | "true" | "y")),
        None => (!command.may_have_more_variables()).then_some(false),
    }
}

impl Invocation {
    /// The number in a variable of the command's environment, or `None` if that is surely not set.
    pub fn count_in(&self, name: &str) -> Option<Known<i64>> {
        let may_be_set = || {
            self.command
                .may_have_more_variables()
                .then(|| Known::unknown(format!("a sourced file may set {name}")))
        };
        self.command.exported(name).map(|word| number(word, name)).or_else(may_be_set)
    }

    /// As [`Invocation::visible_gpus`], with the reason where there is no count.
    pub fn listed_gpus(&self) -> Known<i64> {
        match self.visible_gpus() {
            Some((count, origin)) => Known::Is(count, origin),
            None => Known::unknown("the command takes every GPU that it finds"),
        }
    }

    /// Whether a launcher such as torchrun starts the program, if that is known.
    pub fn is_distributed(&self) -> Option<bool> {
        let command = &self.command;
        if ["LOCAL_RANK", "LOCAL_WORLD_SIZE"].iter().any(|name| self.count_in(name).is_some())
            && self.launcher != LauncherKind::Torchrun
        {
            return None;
        }
        match self.launcher {
            // Accelerate also takes its ranks from MPI.
            _ if self.placement.mpi_ranks.is_some() => None,
            LauncherKind::Framework(Framework::LlamaFactory) => {
                if switch(command, "FORCE_TORCHRUN")? {
                    return Some(true);
                }
                let starts_its_own = switch(command, "USE_RAY")? || switch(command, "USE_KT")?;
                self.listed_gpus().value().filter(|_| !starts_its_own).map(|gpus| *gpus > 1)
            }
            LauncherKind::Framework(Framework::Swift) => {
                Some(["NPROC_PER_NODE", "NNODES"].iter().any(|name| self.count_in(name).is_some()))
            }
            LauncherKind::Torchrun | LauncherKind::DeepSpeed => Some(true),
            LauncherKind::Python => Some(false),
            _ => None,
        }
    }

    /// The nodes, and the processes on each, that a framework's command starts.
    pub fn framework_counts(&self, framework: Framework) -> (Known<i64>, Known<i64>) {
        let one = || Known::Is(1, self.origin());
        let (nodes, per_node) =
            (self.count_in("NNODES").unwrap_or_else(one), self.count_in("NPROC_PER_NODE"));
        match framework {
            Framework::LlamaFactory if self.is_distributed() == Some(false) => (one(), one()),
            Framework::LlamaFactory
                if switch(&self.command, "USE_RAY") == Some(true)
                    || self.command.exported("MAX_NNODES").is_some() =>
            {
                (Known::unknown("the job is elastic, or Ray places it"), one())
            }
            Framework::LlamaFactory => (nodes, per_node.unwrap_or_else(|| self.listed_gpus())),
            Framework::Swift => (nodes, per_node.unwrap_or_else(one)),
            Framework::Axolotl | Framework::Trl => self.counts_for_inner_launcher(),
        }
    }

    /// What torchrun is told by LLaMA-Factory and ms-swift, which fill its flags from variables of their names.
    pub(super) fn framework_start(&self, recipe: &Recipe) -> Option<Start> {
        let (framework, release) = (recipe.framework, recipe.schema()?.version);
        // An ms-swift recipe can set variables of its own.
        let is_plain = recipe.get("ENV").is_none() && self.is_distributed()?;
        let is_set = |name| self.command.exported(name).is_some();
        let (rank_flag, is_elastic) = match framework {
            Framework::LlamaFactory if is_plain => (
                if release < changes::LLAMAFACTORY_NODE_RANK { "RANK" } else { "NODE_RANK" },
                release >= changes::LLAMAFACTORY_ELASTIC && is_set("RDZV_ID"),
            ),
            Framework::Swift if is_plain => ("NODE_RANK", false),
            _ => return None,
        };
        let unset =
            |name: &str| Origin::new(Holder::Library(framework.command()), KeyPath::root().child(name));
        let count = |name, default| self.count_in(name).unwrap_or_else(|| Known::Is(default, unset(name)));
        let loopback = || Known::Is("127.0.0.1".to_owned(), unset("MASTER_ADDR"));
        let address = self.text_in("MASTER_ADDR").unwrap_or_else(loopback);
        let rendezvous = Rendezvous {
            launchers: self.framework_counts(framework).0.convert(|nodes| Some((nodes, nodes))),
            rank: (!is_elastic).then(|| count(rank_flag, 0)),
            rank_flag,
            address,
            address_flag: "MASTER_ADDR",
            standalone: None,
            // Without the variable, LLaMA-Factory picks a free port and torchrun its usual one.
            has_fixed_port: !is_elastic && (framework == Framework::Swift || is_set("MASTER_PORT")),
        };
        let local_processes = self.count_in("NPROC_PER_NODE");
        Some(Start { local_processes, rendezvous: Some(rendezvous), ..Start::default() })
    }

    /// Axolotl and TRL hand these flags on to `accelerate launch` or torchrun.
    fn counts_for_inner_launcher(&self) -> (Known<i64>, Known<i64>) {
        let words = &self.launcher_flags.rest;
        let flag = |name: &str| {
            words.iter().enumerate().rev().find_map(|(at, word)| {
                let text = word.text_with("").replace('-', "_");
                match text.strip_prefix("__")?.strip_prefix(name)? {
                    "" => Some(number(words.get(at + 1)?, &format!("--{name}"))),
                    rest => rest
                        .starts_with('=')
                        .then(|| number(&word.after(name.len() + 3), &format!("--{name}"))),
                }
            })
        };
        let one = || Known::Is(1, self.origin());
        match (flag("num_processes"), flag("nproc_per_node"), flag("num_machines")) {
            (Some(all), _, None) => (one(), all),
            (_, Some(per_node), _) => (flag("nnodes").unwrap_or_else(one), per_node),
            _ => (Known::unknown("the launcher's own settings decide"), one()),
        }
    }
}

impl Launch {
    /// What the start-up checks of the recipe's framework see of this launch.
    pub fn surroundings(&self, recipe: &Recipe) -> Surroundings {
        let invocation = self.invocation.as_deref();
        let has_no_deepspeed = recipe.get("deepspeed").is_none()
            && recipe.may_have_more.is_none()
            && invocation.is_some_and(|invocation| invocation.launcher != LauncherKind::Accelerate);
        let stage = recipe.deepspeed().and(self.deepspeed_settings()).and_then(|settings| settings.stage());
        Surroundings {
            world_size: self.world_size(),
            is_zero3: stage.map(|stage| stage == 3).or(has_no_deepspeed.then_some(false)),
            is_distributed: invocation.and_then(Invocation::is_distributed),
            has_several_gpus_each: self.gpus_and_processes().map(|(gpus, processes)| gpus / processes > 1),
        }
    }

    /// The GPUs and the processes of one node, if both are known and each process sees every GPU.
    pub fn gpus_and_processes(&self) -> Option<(i64, i64)> {
        let invocation =
            self.invocation.as_deref().filter(|invocation| invocation.is_distributed().is_some())?;
        if invocation.launcher == LauncherKind::DeepSpeed
            || invocation.command.exported("SWIFT_SINGLE_DEVICE_MODE").is_some()
        {
            return None;
        }
        let Processes { world_size, nodes, .. } = &self.processes;
        let processes = world_size.value()?.checked_div(*nodes.value()?).filter(|count| *count > 0)?;
        Some((*invocation.listed_gpus().value()?, processes))
    }
}
