//! The optimizer and the schedule of a DeepSpeed config, as arguments of the Trainer.

use super::Conversion;
use crate::libraries::deepspeed::{Settings, effective, keys};
use crate::map;
use crate::schema::KeyId;
use crate::text::listing;
use crate::value::{Map, Value};

pub(super) fn hand_over(settings: &Settings, out: &mut Conversion) {
    let schedule = settings.text(keys::SCHEDULER_TYPE);
    // A warm-up's peak replaces the optimizer's rate.
    let peak = value(settings, keys::WARMUP_MAX_LR)
        .filter(|_| matches!(schedule, Some("WarmupLR" | "WarmupDecayLR")));
    if let Some(name) = settings.text(keys::OPTIMIZER_TYPE) {
        optimizer(name, peak.is_none(), settings, out);
    }
    if let Some(name) = schedule {
        scheduler(name, peak, settings, out);
    }
}

/// What DeepSpeed's class gets, by default too. `None` for an `"auto"`, which the Trainer decides already.
fn value(settings: &Settings, id: KeyId) -> Option<Value> {
    let value = match settings.has(id) {
        true => settings.get(id).cloned(),
        false => effective::default(settings, settings.schema.key(id)),
    };
    value.filter(|value| !value.is_null())
}

fn optimizer(name: &str, decides_rate: bool, settings: &Settings, out: &mut Conversion) {
    let at = |id| settings.origin(id);
    let optim = match name.to_ascii_lowercase().as_str() {
        "adam" | "adamw" => "adamw_torch",
        "sgd" => "sgd",
        "adagrad" => "adagrad",
        "rmsprop" => "rmsprop",
        _ => {
            return out.lose(
                at(keys::OPTIMIZER_TYPE),
                format!("the Trainer has no {name} from torch; the script must create it"),
            );
        }
    };
    let is_adam = optim == "adamw_torch";
    let betas = value(settings, keys::BETAS).filter(|_| is_adam);
    let beta = |index: usize| betas.as_ref()?.as_list()?.get(index).cloned();
    let decay = value(settings, keys::WEIGHT_DECAY);
    let arguments = map! { "optim" => optim }
        .with("learning_rate", value(settings, keys::LR).filter(|_| decides_rate))
        .with("adam_beta1", beta(0))
        .with("adam_beta2", beta(1))
        .with("adam_epsilon", value(settings, keys::EPS).filter(|_| is_adam))
        .with("weight_decay", decay.clone());
    out.hand_over(at(keys::OPTIMIZER), arguments);

    if decay.map_or(settings.has(keys::WEIGHT_DECAY), |decay| decay.is_truthy()) {
        out.lose(
            at(keys::WEIGHT_DECAY),
            "the Trainer decays no biases or norms, and DeepSpeed's optimizer decays all",
        );
        if name.eq_ignore_ascii_case("adam") && settings.is_off(keys::ADAM_W_MODE) {
            out.lose(
                at(keys::ADAM_W_MODE),
                "the Trainer has only AdamW, whose decay does not pass through the moments",
            );
        }
    }
    let of_adam = [keys::BETAS, keys::EPS, keys::TORCH_ADAM, keys::ADAM_W_MODE];
    let carried = |id| matches!(id, keys::LR | keys::WEIGHT_DECAY) || is_adam && of_adam.contains(&id);
    name_the_rest(keys::OPTIMIZER_PARAMS, carried, settings, out);
}

fn scheduler(name: &str, peak: Option<Value>, settings: &Settings, out: &mut Conversion) {
    let at = |id| settings.origin(id);
    let kind = match name {
        "WarmupLR" => "constant_with_warmup",
        "WarmupDecayLR" => "linear",
        "WarmupCosineLR" => "cosine",
        _ => {
            return out.lose(
                at(keys::SCHEDULER_TYPE),
                format!("the Trainer has no {name}; the script must create it"),
            );
        }
    };
    let arguments: Map = map! { "lr_scheduler_type" => kind }
        .with("learning_rate", peak)
        .with("warmup_steps", value(settings, keys::WARMUP_STEPS))
        .with("max_steps", value(settings, keys::TOTAL_STEPS));
    out.hand_over(at(keys::SCHEDULER), arguments);
    out.lose(
        at(keys::SCHEDULER_TYPE),
        format!("{name} starts a step later than the Trainer's schedule, and warms up for two steps or more"),
    );
    if settings.text(keys::WARMUP_TYPE) != Some("linear") {
        out.lose(
            at(keys::WARMUP_TYPE),
            "DeepSpeed warms up along a logarithm unless told, and the Trainer along a line",
        );
    }
    let carried =
        |id| matches!(id, keys::WARMUP_MAX_LR | keys::WARMUP_STEPS | keys::TOTAL_STEPS | keys::WARMUP_TYPE);
    name_the_rest(keys::SCHEDULER_PARAMS, carried, settings, out);
}

/// Names the arguments of a class that are not at their defaults and were not carried over.
fn name_the_rest(
    section: KeyId,
    is_carried: impl Fn(KeyId) -> bool,
    settings: &Settings,
    out: &mut Conversion,
) {
    let known =
        settings.entries().iter().filter(|entry| entry.key.parent == section && !is_carried(entry.key.id));
    let known = known.filter(|entry| effective::entry(settings, entry).is_some_and(|value| !value.is_auto()));
    let others = settings.unknown_keys().iter().filter(|unknown| unknown.section.id == section);
    let names: Vec<_> = (known.map(|entry| settings.origin(entry.key.id)))
        .chain(others.map(|each| settings.origin_of(each)))
        .collect();
    if !names.is_empty() {
        out.lose(listing(names, "and"), "the Trainer has no argument for this");
    }
}
