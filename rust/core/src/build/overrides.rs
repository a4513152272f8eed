//! Lets part of a config win over the options without contradicting what they imply.
//!
//! A plain merge would leave both precisions on, Adam's arguments under SGD, or a stale batch total. So an
//! override that an option stands for replaces that option first, and the related keys follow from it.

use serde::Deserialize;

use super::{BuildOptions, Device, Dtype, Setting, Task, batch, optimizer};
use crate::error::Result;
use crate::libraries::deepspeed::keys;
use crate::schema::{Key, Schema};
use crate::typed::from_value;
use crate::value::Map;

/// The overrides under the spellings that the builder writes.
pub(super) fn normalized(overrides: &Map, schema: &Schema) -> Map {
    fn respelt(section: &Map, of: &Key, schema: &Schema) -> Map {
        let entries = section.iter().map(|(name, value)| {
            let Some(key) = of.child(name).map(|(id, _)| schema.key(id)) else {
                return (name.clone(), value.clone());
            };
            // Both spellings at once are left for `check` to report.
            let name = if section.get(key.name).is_some() { name.clone() } else { key.name.into() };
            (name, value.as_map().map_or_else(|| value.clone(), |inner| respelt(inner, key, schema).into()))
        });
        entries.collect()
    }
    respelt(overrides, schema.key(keys::ROOT), schema)
}

/// The options, with those that `overrides` speaks of replaced.
pub(super) fn adopted(options: &BuildOptions, overrides: &Map) -> Result<BuildOptions> {
    let mut options = options.clone();
    let numbers = [&mut options.global_batch, &mut options.micro_batch, &mut options.accumulation];
    for (number, (_, key)) in numbers.into_iter().zip(batch::KEYS) {
        adopt(number, overrides, key)?;
    }
    if options.task == Task::Train {
        adopt(&mut options.gradient_clipping, overrides, "gradient_clipping")?;
    }
    adopt_precision(&mut options, overrides)?;
    adopt_zero(&mut options, overrides)?;
    adopt_optimizer(&mut options, overrides)?;
    adopt_scheduler(&mut options, overrides)?;
    Ok(options)
}

fn found<'a, T: Deserialize<'a>>(overrides: &'a Map, key: &str) -> Result<Option<T>> {
    overrides.at(key).map_or(Ok(None), |value| from_value(value, format!("overrides.{key}").as_str()))
}

fn adopt<'a, T: Deserialize<'a>>(option: &mut Option<T>, overrides: &'a Map, key: &str) -> Result<()> {
    if let Some(value) = found(overrides, key)? {
        *option = Some(value);
    }
    Ok(())
}

fn adopt_precision(options: &mut BuildOptions, overrides: &Map) -> Result<()> {
    for (key, dtype) in [("fp16.enabled", Dtype::Fp16), ("bf16.enabled", Dtype::Bf16)] {
        match found(overrides, key)? {
            Some(Setting::Fixed(true)) => options.precision = Some(dtype.into()),
            Some(Setting::Auto) => options.precision = Some(Setting::Auto),
            Some(Setting::Fixed(false)) if !options.autocast && options.precision == Some(dtype.into()) => {
                options.precision = Some(Dtype::Fp32.into());
            }
            _ => {}
        }
    }
    Ok(())
}

fn adopt_zero(options: &mut BuildOptions, overrides: &Map) -> Result<()> {
    if let Some(Setting::Fixed(stage)) = found(overrides, "zero_optimization.stage")? {
        options.stage = stage;
    }
    let mut folder = None;
    let parts = [
        ("offload_optimizer", &mut options.offload_optimizer),
        ("offload_param", &mut options.offload_params),
    ];
    for (section, option) in parts {
        let key = |name| format!("zero_optimization.{section}.{name}");
        if let Some(Setting::Fixed(device)) = found(overrides, &key("device"))? {
            *option = device;
        }
        if *option == Device::Nvme {
            adopt(&mut folder, overrides, &key("nvme_path"))?;
        }
    }
    options.nvme_path = options.nvme_path.take().or(folder);
    Ok(())
}

fn adopt_optimizer(options: &mut BuildOptions, overrides: &Map) -> Result<()> {
    if let Some(name) = found::<String>(overrides, "optimizer.type")? {
        if options.optimizer.as_ref().is_some_and(|own| !own.eq_ignore_ascii_case(&name)) {
            (options.betas, options.eps, options.optimizer_params) = (None, None, Map::default());
        }
        options.optimizer = Some(name);
    }
    adopt(&mut options.lr, overrides, "optimizer.params.lr")
}

fn adopt_scheduler(options: &mut BuildOptions, overrides: &Map) -> Result<()> {
    let name = found::<String>(overrides, "scheduler.type")?;
    if name.is_some() && name.as_deref() != optimizer::scheduler_name(options) {
        // The overrides describe another scheduler, and describe it alone.
        (options.scheduler, options.warmup_steps, options.total_steps) = (None, None, None);
        options.scheduler_params = Map::default();
    } else if options.scheduler.is_some() {
        adopt(&mut options.warmup_steps, overrides, "scheduler.params.warmup_num_steps")?;
        adopt(&mut options.total_steps, overrides, "scheduler.params.total_num_steps")?;
    }
    Ok(())
}
