//! `torchrun`, and the older `torch.distributed.launch`.

use crate::finding::Known;
use crate::schema::{Library, Settings, exported};

pub mod keys {
    crate::schema::named_keys! {
        NNODES = "nnodes",
        NPROC_PER_NODE = "nproc_per_node",
        MODULE = "module",
    }
}

pub static TORCHRUN: Library =
    Library::new("torch", "torch", [include_str!("../../../data/torchrun/keys.json"), "{}"], keys::NAMED);

/// The number of nodes. A range, as elastic jobs give, settles it only if both ends are equal.
pub fn nodes(flags: &Settings) -> Known<i64> {
    match flags.known(keys::NNODES) {
        Known::Is(value, origin) => {
            let text = exported::text(value);
            match text.split_once(':').unwrap_or((&text, &text)) {
                (least, most) if least == most => {
                    least.parse().map_or(Known::Bad, |count| Known::Is(count, origin))
                }
                _ => Known::unknown("--nnodes gives a range"),
            }
        }
        other => other.convert(|_| None),
    }
}

pub fn processes_per_node(flags: &Settings) -> Known<i64> {
    match flags.known(keys::NPROC_PER_NODE) {
        Known::Is(value, _) if exported::number::<i64>(value).is_none() => {
            Known::unknown("torchrun starts a process for each device that it finds")
        }
        known => known.convert(exported::number),
    }
}
