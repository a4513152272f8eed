//! Settings of FSDP that the Trainer refuses.

use super::{about_all, among};
use crate::check::rules::prelude::*;
use crate::launch::LauncherKind;
use crate::libraries::accelerate::{keys, when};
use crate::libraries::recipes::Framework;
use crate::libraries::transformers::fsdp::TrainerFsdp;
use crate::libraries::transformers::{Arguments, changes};
use crate::schema::exported;
use crate::text::{brief, listing};

rule! {
    /// The Trainer refuses these settings of FSDP.
    ///
    /// `fsdp` takes a few fixed words, and from Transformers 5.10 on the hybrid strategies need `"version": 1` in
    /// `fsdp_config`. Layers are wrapped by size or by class, not both. FSDP's own activation checkpointing excludes the
    /// Trainer's. `save_only_model` goes with neither a sharded state dict nor `load_best_model_at_end`. The last
    /// three also hold when `accelerate launch` sets FSDP up.
    "trainer-fsdp-conflict", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    // Axolotl sets FSDP up in a way of its own, and has its own checks of it.
    let is_axolotl = launch.recipe.as_ref().is_some_and(|recipe| recipe.framework == Framework::Axolotl);
    let arguments = launch.trainer.as_ref().filter(|_| !is_axolotl)?;
    let own = TrainerFsdp::of(arguments, launch.trainer_files.fsdp_config.as_ref());
    let launcher = launch
        .accelerate
        .as_ref()
        .filter(|launcher| launcher.holds(when::FSDP) && !arguments.is_true("fsdp"));
    if let Some(own) = &own {
        check_words(arguments, own, out);
        check_config(arguments, own, out);
        let is_plain = launch.invocation.as_ref().is_some_and(|invocation| {
            invocation.launcher == LauncherKind::Python && invocation.command.exported("LOCAL_RANK").is_none()
        });
        let is_read = launch.program.as_ref().is_some_and(|program| program.declared.always_trains());
        if is_plain && launch.world_size() == Some(1) && own.is_on("xla") == Some(false) {
            let message = "fsdp needs a distributed launch, and plain python starts none; use torchrun";
            out.add(Severity::error_if(is_read), || about_all(arguments, &["fsdp"], message));
        }
    } else if launcher.is_none() {
        return None;
    }
    let setting = |name, id| match (&own, launcher) {
        (Some(own), _) => own.setting(name),
        (None, launcher) => {
            launcher.and_then(|launcher| Some((launcher.value(id)?.clone(), launcher.origin(id))))
        }
    };
    let checkpointing = arguments.checkpointing_name();
    if let Some((Value::Bool(true), origin)) =
        setting("activation_checkpointing", keys::FSDP_ACTIVATION_CHECKPOINTING)
        && arguments.since(changes::TWO_CHECKPOINTINGS_REFUSED)
        && arguments.is_true(checkpointing)
    {
        let message =
            format!("the Trainer refuses {checkpointing} beside FSDP's own activation checkpointing");
        // A program that prepares adapters may switch a default off.
        let is_written = arguments.given(checkpointing).is_some();
        out.add(Severity::error_if(is_written), || {
            among([arguments.origin_named(checkpointing), origin], message)
        });
    }
    if arguments.is_true("save_only_model") {
        // The Trainer's own config has had a say in the state dict only since FSDP 2 became its default.
        let state = setting("state_dict_type", keys::FSDP_STATE_DICT_TYPE)
            .filter(|_| own.is_none() || arguments.since(changes::FSDP_2_BY_DEFAULT));
        let sharded = state.filter(|(kind, _)| kind.as_text() == Some("SHARDED_STATE_DICT"));
        if let Some((_, origin)) = sharded.filter(|_| arguments.since(changes::SHARDED_STATE_NEEDS_FULL_SAVE))
        {
            let message = "the Trainer refuses save_only_model with a sharded state dict";
            out.error(|| among([arguments.origin_named("save_only_model"), origin], message));
        } else if arguments.is_true("load_best_model_at_end")
            && arguments.since(changes::SHARDED_RUNS_CHECKED)
        {
            let message =
                "with FSDP, the Trainer refuses save_only_model together with load_best_model_at_end";
            out.error(|| about_all(arguments, &["save_only_model", "load_best_model_at_end"], message));
        }
    }
    if arguments.is_true("auto_find_batch_size") && arguments.refuses_batch_search_when_sharded() {
        let message =
            format!("Transformers {} refuses auto_find_batch_size with FSDP", arguments.schema.version);
        out.error(|| about_all(arguments, &["auto_find_batch_size"], message));
    }
    Some(())
}

fn check_words(arguments: &Arguments, fsdp: &TrainerFsdp, out: &mut Findings) {
    let is_second = arguments.since(changes::FSDP_2_BY_DEFAULT);
    let (choices, words) = (fsdp.choices(), &fsdp.words);
    let is_choice = |word: &str| {
        choices.contains(&word)
            || is_second
                && word.to_lowercase().contains("shard")
                && choices.contains(&word.to_lowercase().as_str())
    };
    let needs_first = |word: &&&str| !["full_shard", "shard_grad_op", "offload", "auto_wrap"].contains(*word);
    let message = if let Some(word) = words.iter().find(|word| !is_choice(word)) {
        format!("fsdp has no option \"{}\"; it takes {}", brief(word), listing(choices, "and"))
    } else if is_second {
        let Some(word) = words.iter().find(needs_first).filter(|_| fsdp.version() == Some(2)) else { return };
        format!(
            "the fsdp option {word} needs FSDP 1, and the Trainer takes FSDP 2 \
             unless fsdp_config has \"version\": 1"
        )
    } else if words == &["offload"] {
        "the fsdp option offload needs a strategy beside it, such as full_shard".to_owned()
    } else if words.contains(&"full_shard") && words.contains(&"shard_grad_op") {
        "fsdp takes only one of full_shard and shard_grad_op".to_owned()
    } else {
        return;
    };
    out.error(|| about_all(arguments, &["fsdp"], message));
}

fn check_config(arguments: &Arguments, fsdp: &TrainerFsdp, out: &mut Findings) {
    if !arguments.since(changes::FSDP_2_BY_DEFAULT) {
        if let Some((size, (_, classes))) = fsdp.least_size().zip(fsdp.classes().into_iter().next()) {
            out.error(|| {
                let message = format!(
                    "{size} and {classes} exclude each other: layers are wrapped by \
                     their size or by their class, not both"
                );
                among([size, classes], message)
            });
        }
        let switch = |name, state| {
            fsdp.setting(name).filter(|(value, _)| exported::text(value).eq_ignore_ascii_case(state))
        };
        if let Some(((_, sync), (_, loading))) =
            switch("sync_module_states", "false").zip(switch("cpu_ram_efficient_loading", "true"))
            && arguments.since(changes::EFFICIENT_LOADING_NEEDS_SYNC)
        {
            out.error(|| among([sync, loading], "cpu_ram_efficient_loading needs sync_module_states"));
        }
    } else if let Some((policy, origin)) =
        fsdp.setting("auto_wrap_policy").filter(|_| fsdp.is_on("xla") == Some(false))
    {
        let policies = ["TRANSFORMER_BASED_WRAP", "SIZE_BASED_WRAP", "NO_WRAP"];
        if !policies.contains(&exported::text(&policy).as_str()) {
            out.error(|| {
                Finding::about(origin, |key| {
                    format!("{key} must be {}, not {policy}", listing(policies, "or"))
                })
            });
        }
    }
}
