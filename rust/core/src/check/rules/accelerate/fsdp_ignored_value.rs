//! FSDP settings that this version or wrap policy does not read.

use super::prelude::*;
use crate::edit::Edit;

const STRATEGY: &str = "fsdp_sharding_strategy";
const RESHARD: &str = "fsdp_reshard_after_forward";

rule! {
    /// An FSDP setting has no effect in this version, or under this wrap policy.
    ///
    /// FSDP 1 shards as `fsdp_sharding_strategy` says and FSDP 2 as `fsdp_reshard_after_forward` says; each ignores the
    /// other's key and shards fully by default. That includes the strategy that `accelerate config` writes under
    /// `fsdp_reshard_after_forward` for FSDP 1. Classes to wrap need `TRANSFORMER_BASED_WRAP`, and a least size needs
    /// `SIZE_BASED_WRAP`.
    "fsdp-ignored-value", Accelerate(check)
}

fn check(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    if launcher.holds(when::FSDP_1) {
        check_version_1(launcher, out);
    } else if launcher.holds(when::FSDP_2) {
        check_version_2(launcher, out);
    } else {
        return None;
    }
    launcher.get(keys::FSDP_AUTO_WRAP_POLICY)?;
    let policy =
        launcher.given(keys::FSDP_AUTO_WRAP_POLICY).map_or(Some("NO_WRAP"), |entry| entry.read?.as_text())?;
    for (name, needed) in [
        (keys::FSDP_TRANSFORMER_LAYER_CLS_TO_WRAP, "TRANSFORMER_BASED_WRAP"),
        (keys::FSDP_MIN_NUM_PARAMS, "SIZE_BASED_WRAP"),
    ] {
        if let Some(entry) =
            launcher.given(name).filter(|entry| policy != needed && entry.written.is_truthy())
        {
            out.add(Severity::warning_if(policy == "NO_WRAP"), || {
                entry.about(|key| format!("{key} has no effect unless fsdp_auto_wrap_policy is {needed}"))
            });
        }
    }
    Some(())
}

fn check_version_1(launcher: &Launcher, out: &mut Findings) -> Option<()> {
    let entry = launcher.given(keys::FSDP_RESHARD_AFTER_FORWARD)?;
    let strategy_key = launcher.argument(keys::FSDP_SHARDING_STRATEGY);
    let running = strategy_key.as_ref().map_or(Some("FULL_SHARD"), |entry| entry.read?.as_text())?;
    let named = entry
        .written
        .as_text()
        .and_then(|name| launcher.schema.key(keys::FSDP_SHARDING_STRATEGY).choice_in_any_case(name));
    let agrees = match &named {
        Some(strategy) => strategy.as_text() == Some(running),
        None => exported::flag(entry.written) == Some(reshards(running)),
    };
    out.add(Severity::warning_if(!agrees), || {
        let movable = named.is_some() && strategy_key.is_none() && !agrees;
        let fix = movable.then(|| Fix::relocate(entry.origin.clone(), entry.origin.sibling(STRATEGY), false));
        entry.about(|key| format!("FSDP 1 ignores {key} and runs {running}; it reads {STRATEGY}")).with(fix)
    });
    Some(())
}

fn check_version_2(launcher: &Launcher, out: &mut Findings) {
    if let Some(entry) = launcher.given(keys::FSDP_SHARDING_STRATEGY) {
        let running = launcher.value(keys::FSDP_RESHARD_AFTER_FORWARD).is_none_or(Value::is_truthy);
        let strategy = launcher.choice(keys::FSDP_SHARDING_STRATEGY);
        let agrees = strategy == Some(if running { "FULL_SHARD" } else { "SHARD_GRAD_OP" });
        out.add(Severity::warning_if(!agrees), || {
            let finding =
                entry.about(|key| format!("FSDP 2 ignores {key}; it reads {RESHARD}, which is {running}"));
            match strategy {
                Some(name @ ("FULL_SHARD" | "SHARD_GRAD_OP")) if !agrees => {
                    let place = launcher
                        .argument(keys::FSDP_RESHARD_AFTER_FORWARD)
                        .map_or(entry.origin.sibling(RESHARD), |other| other.origin);
                    let edits = vec![
                        Edit::Set(place.path, reshards(name).into()),
                        Edit::Remove(entry.origin.path.clone()),
                    ];
                    finding.with(Fix::in_config(
                        &entry.origin,
                        format!("replace it with {RESHARD}"),
                        false,
                        Change::Edits(edits),
                    ))
                }
                _ => finding,
            }
        });
    }
    for name in [
        keys::FSDP_BACKWARD_PREFETCH,
        keys::FSDP_FORWARD_PREFETCH,
        keys::FSDP_USE_ORIG_PARAMS,
        keys::FSDP_SYNC_MODULE_STATES,
    ] {
        if let Some(entry) = launcher.given(name).filter(|entry| entry.read.is_some()) {
            let asks = name == keys::FSDP_FORWARD_PREFETCH && launcher.is_set_on(name);
            out.add(Severity::warning_if(asks), || {
                entry.about(|key| format!("{key} has no effect, since FSDP 2 has no such setting")).on_key()
            });
        }
    }
}

/// Whether a strategy frees the gathered parameters after the forward pass.
fn reshards(strategy: &str) -> bool {
    matches!(strategy, "FULL_SHARD" | "HYBRID_SHARD")
}
