//! `torchrun`, and the older `torch.distributed.launch`.
//!
//! Upstream: `run` and `config_from_args` in torch/distributed/run.py.

mod rendezvous;

pub use rendezvous::Rendezvous;

use crate::finding::{Known, Origin};
use crate::libraries::argparse::{Flag, FlagType, FlagValue, Parser, Takes};
use crate::schema::{Library, Release, Schema, Settings, Version, exported};
use crate::shell::Command;
use crate::value::Value;

pub mod keys {
    crate::schema::named_keys! {
        NNODES = "nnodes",
        NPROC_PER_NODE = "nproc_per_node",
        NODE_RANK = "node_rank",
        MASTER_ADDR = "master_addr",
        MASTER_PORT = "master_port",
        RDZV_BACKEND = "rdzv_backend",
        RDZV_ENDPOINT = "rdzv_endpoint",
        STANDALONE = "standalone",
        MODULE = "module",
        NO_PYTHON = "no_python",
        USE_ENV = "use_env",
    }
}

pub static TORCHRUN: Library =
    Library::new("torch", "torch", [include_str!("../../../data/torchrun/keys.json"), "{}"], keys::NAMED);

/// The module that came before `torchrun`, and still has a flag of its own.
pub const OLD_MODULE: &str = "torch.distributed.launch";

/// The words for one process on each device, with those that the vendors' plugins add.
fn is_device_word(text: &str) -> bool {
    matches!(text, "auto" | "gpu" | "cpu" | "xpu" | "npu" | "mlu" | "hpu" | "musa" | "sdaa" | "supa")
}

/// Takes from a parser the flags that only [`OLD_MODULE`] has.
pub fn drop_old_flags(parser: &mut Parser, schema: &Schema) {
    parser.flags.retain(|flag| schema.find(&flag.name).is_none_or(|key| key.facts.get("only").is_none()));
}

/// Upstream: `config_from_args` in distributed/run.py.
pub const RANK_FLAG_WITH_DASH: Version = Version(2, 0, 0);

/// The flag that [`OLD_MODULE`] hands to the program, unless it is told to use the environment.
pub fn rank_flag(release: Release) -> &'static str {
    if release.asked < RANK_FLAG_WITH_DASH { "--local_rank=0" } else { "--local-rank=0" }
}

/// The values that `PET_` variables give in place of flags.
pub fn from_environment(schema: &Schema, command: &Command) -> Vec<FlagValue> {
    let values = schema.keys().filter_map(|key| {
        let variable = key.facts.text("env")?;
        let (word, flag) = (command.exported(variable)?, Flag::of_key(key)?);
        let origin = Origin::in_script(word.place.clone(), variable);
        let number = |text: &str| exported::number::<i64>(&text.into());
        let value = match &word.text {
            Err(unknown) => Known::unknown(unknown.reason.as_str()),
            Ok(text) => Known::Is(text.as_str(), origin.clone()).convert(|text| match flag.flag_type {
                _ if flag.takes == Takes::Nothing => number(text).map(|number| Value::Bool(number != 0)),
                FlagType::Int => number(text).map(Value::Int),
                _ => Some(text.into()),
            }),
        };
        Some(FlagValue { name: flag.name.clone(), value, origin })
    });
    values.collect()
}

/// The fewest and the most nodes. Only elastic jobs have two different numbers.
pub fn node_range(flags: &Settings) -> Known<(i64, i64)> {
    flags.known(keys::NNODES).convert(|value| {
        let text = exported::text(value);
        let (least, most) = text.split_once(':').unwrap_or((&text, &text));
        let (least, most): (i64, i64) = (exported::number(&least.into())?, exported::number(&most.into())?);
        (0 < least && least <= most).then_some((least, most))
    })
}

pub fn nodes(flags: &Settings) -> Known<i64> {
    match node_range(flags) {
        Known::Is((least, most), _) if least < most => Known::unknown("--nnodes gives a range"),
        range => range.convert(|(least, _)| Some(least)),
    }
}

/// `gpus` is how many of them a node shows.
pub fn processes_per_node(flags: &Settings, gpus: Option<Known<i64>>) -> Known<i64> {
    match flags.known(keys::NPROC_PER_NODE) {
        Known::Is(value, _) if value.as_text().is_some_and(is_device_word) => gpus
            .filter(|_| matches!(value.as_text(), Some("auto" | "gpu")))
            .unwrap_or_else(|| Known::unknown("torchrun starts a process for each device that it finds")),
        known => known.convert(|value| exported::number::<i64>(value).filter(|count| *count > 0)),
    }
}
