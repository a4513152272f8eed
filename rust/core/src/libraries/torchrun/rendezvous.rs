//! How the launchers on several nodes find each other.

use super::{keys, node_range};
use crate::finding::{Known, Origin};
use crate::schema::{Settings, exported};

/// What one launcher expects of the others. Accelerate and DeepSpeed without ssh meet in the same way as torchrun.
#[derive(Clone, Debug)]
pub struct Rendezvous {
    /// The fewest and the most launchers that it takes.
    pub launchers: Known<(i64, i64)>,
    /// Its own place among them. `None` if the places are handed out as they meet.
    pub rank: Option<Known<i64>>,
    /// The flag that gives the rank.
    pub rank_flag: &'static str,
    /// The host at which they meet, with or without a port.
    pub address: Known<String>,
    /// The flag that gives the address.
    pub address_flag: &'static str,
    /// The flag that makes it meet nobody.
    pub standalone: Option<Origin>,
    /// The first launcher listens on a port that is the same for every copy of the command.
    pub has_fixed_port: bool,
}

impl Rendezvous {
    pub fn of_torchrun(flags: &Settings) -> Self {
        let text = |id| flags.known(id).convert(|value| Some(exported::text(value).to_string()));
        let standalone = flags.is_on(keys::STANDALONE).then(|| flags.origin(keys::STANDALONE));
        let backend = text(keys::RDZV_BACKEND);
        let is_static = standalone.is_none() && backend.value().is_some_and(|name| name == "static");
        let has_endpoint = text(keys::RDZV_ENDPOINT).value().is_none_or(|endpoint| !endpoint.is_empty());
        let (address, address_flag) = match backend {
            _ if has_endpoint => (text(keys::RDZV_ENDPOINT), "--rdzv_endpoint"),
            _ if is_static => (text(keys::MASTER_ADDR), "--master_addr"),
            // Only the static backend looks at --master_addr.
            Known::Is(..) => (text(keys::RDZV_ENDPOINT), "--rdzv_endpoint"),
            unknown => (unknown, "--master_addr"),
        };
        let port = flags.known(keys::MASTER_PORT).convert(|port| port.as_whole().filter(|port| *port > 0));
        Self {
            launchers: node_range(flags),
            rank: is_static.then(|| flags.known(keys::NODE_RANK).convert(|rank| rank.as_whole())),
            rank_flag: "--node_rank",
            address,
            address_flag,
            standalone,
            has_fixed_port: is_static && !has_endpoint && port.value().is_some(),
        }
    }

    /// Whether the address means "this machine" on every machine.
    pub fn is_at_loopback(&self) -> bool {
        self.address.value().is_some_and(|address| {
            let host = address.split(':').next().unwrap_or_default();
            matches!(host, "" | "localhost" | "0.0.0.0") || host.starts_with("127.")
        })
    }
}
