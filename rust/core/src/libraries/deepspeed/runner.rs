//! The `deepspeed` command.

use crate::finding::Known;
use crate::schema::{Library, Settings};

pub mod keys {
    crate::schema::named_keys! {
        HOSTFILE = "hostfile",
        NUM_NODES = "num_nodes",
        NUM_GPUS = "num_gpus",
        MODULE = "module",
    }
}

pub static RUNNER: Library = Library::new(
    "deepspeed",
    "DeepSpeed",
    [include_str!("../../../data/deepspeed/launcher.json"), "{}"],
    keys::NAMED,
);

pub fn nodes(flags: &Settings) -> Known<i64> {
    match (flags.has(keys::NUM_NODES), flags.has(keys::HOSTFILE)) {
        (true, _) => flags.known(keys::NUM_NODES).convert(|count| count.as_whole()),
        (false, true) => Known::unknown("the host file decides the nodes"),
        (false, false) => Known::Is(1, flags.origin(keys::NUM_NODES)),
    }
}

pub fn processes_per_node(flags: &Settings) -> Known<i64> {
    match flags.known(keys::NUM_GPUS).convert(|count| count.as_whole()) {
        Known::Is(..=0, _) => Known::unknown("DeepSpeed starts a process for each GPU that it finds"),
        known => known,
    }
}
