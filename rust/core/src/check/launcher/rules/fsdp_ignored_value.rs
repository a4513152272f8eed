//! FSDP settings that this version or wrap policy does not read.

use super::prelude::*;
use crate::edit::Edit;
use crate::finding::Change;

const STRATEGY: &str = "fsdp_sharding_strategy";
const RESHARD: &str = "fsdp_reshard_after_forward";

rule! {
    /// An FSDP setting has no effect in this version, or under this wrap policy.
    ///
    /// FSDP 1 shards as `fsdp_sharding_strategy` says and FSDP 2 as `fsdp_reshard_after_forward` says; each ignores the
    /// other's key and shards fully by default. That includes the strategy that `accelerate config` writes under
    /// `fsdp_reshard_after_forward` for FSDP 1. Classes to wrap need `TRANSFORMER_BASED_WRAP`, and a least size needs
    /// `SIZE_BASED_WRAP`.
    "fsdp-ignored-value", Special
}

pub fn check(launch: &Launch, out: &mut Findings) -> Option<()> {
    if launch.reads(When::Fsdp1) {
        check_version_1(launch, out);
    } else if launch.reads(When::Fsdp2) {
        check_version_2(launch, out);
    } else {
        return None;
    }
    let policy = launch
        .given("fsdp_auto_wrap_policy")
        .map_or(Some("NO_WRAP"), |entry| entry.read.as_ref()?.as_text())?;
    for (name, needed) in [
        ("fsdp_transformer_layer_cls_to_wrap", "TRANSFORMER_BASED_WRAP"),
        ("fsdp_min_num_params", "SIZE_BASED_WRAP"),
    ] {
        if let Some(entry) = launch.given(name).filter(|entry| policy != needed && entry.written.is_truthy())
        {
            out.add(Severity::warning_if(policy == "NO_WRAP"), || {
                entry.about(format!("it has no effect unless fsdp_auto_wrap_policy is {needed}"))
            });
        }
    }
    Some(())
}

fn check_version_1(launch: &Launch, out: &mut Findings) -> Option<()> {
    let entry = launch.given(RESHARD)?;
    let given = launch.entry(STRATEGY);
    let running = given.map_or(Some("FULL_SHARD"), |entry| entry.read.as_ref()?.as_text())?;
    let named = Form::AnyCase(keys::STRATEGIES).read(entry.written);
    let agrees = match &named {
        Some(strategy) => strategy.as_text() == Some(running),
        None => form::flag(entry.written) == Some(reshards(running)),
    };
    out.add(Severity::warning_if(!agrees), || {
        let movable = named.is_some() && given.is_none() && !agrees;
        let fix =
            movable.then(|| Fix::relocate(entry.path.clone(), entry.path.parent().child(STRATEGY), false));
        entry.about(format!("FSDP 1 ignores this key and runs {running}; it reads {STRATEGY}")).with(fix)
    });
    Some(())
}

fn check_version_2(launch: &Launch, out: &mut Findings) {
    if let Some(entry) = launch.given(STRATEGY) {
        let running = launch.get(RESHARD).is_none_or(Value::is_truthy);
        let strategy = launch.text(STRATEGY);
        let agrees = strategy == Some(if running { "FULL_SHARD" } else { "SHARD_GRAD_OP" });
        out.add(Severity::warning_if(!agrees), || {
            let finding =
                entry.about(format!("FSDP 2 ignores this key; it reads {RESHARD}, which is {running}"));
            match strategy {
                Some(name @ ("FULL_SHARD" | "SHARD_GRAD_OP")) if !agrees => {
                    let place = launch
                        .entry(RESHARD)
                        .map_or(entry.path.parent().child(RESHARD), |other| other.path.clone());
                    let edits =
                        vec![Edit::Set(place, reshards(name).into()), Edit::Remove(entry.path.clone())];
                    finding.with(Fix {
                        title: format!("replace it with {RESHARD}"),
                        safe: false,
                        change: Change::Edits(edits),
                    })
                }
                _ => finding,
            }
        });
    }
    for name in
        ["fsdp_backward_prefetch", "fsdp_forward_prefetch", "fsdp_use_orig_params", "fsdp_sync_module_states"]
    {
        if let Some(entry) = launch.given(name).filter(|entry| entry.read.is_some()) {
            let asks = name == "fsdp_forward_prefetch" && launch.is_on(name);
            out.add(Severity::warning_if(asks), || entry.about("FSDP 2 has no such setting").on_key());
        }
    }
}

/// Whether a strategy frees the gathered parameters after the forward pass.
fn reshards(strategy: &str) -> bool {
    matches!(strategy, "FULL_SHARD" | "HYBRID_SHARD")
}
