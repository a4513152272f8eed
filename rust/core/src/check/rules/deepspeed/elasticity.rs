//! Elastic batch sizes that cannot be worked out.

use super::nested::Nested;
use super::prelude::*;
use crate::libraries::deepspeed::elastic::Elasticity;

rule! {
    /// `elasticity` is on, and gives no batch for this run.
    ///
    /// Until the section was removed in 0.19.8, it chose all three batch numbers from `max_train_batch_size` and
    /// `micro_batch_sizes`. So the config may hold none of them, unless `ignore_non_elastic_batch_info` is on.
    "elasticity", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if !s.is_on(keys::ELASTICITY_ENABLED) {
        return None;
    }
    let section = Nested::at(s, s.schema.key(keys::ELASTICITY_ENABLED).parent);
    if !section.child("ignore_non_elastic_batch_info").is_on() {
        for id in
            [keys::GLOBAL_BATCH, keys::MICRO_BATCH, keys::ACCUMULATION].into_iter().filter(|id| s.has(*id))
        {
            out.error(|| {
                s.about(id, |key| format!("elasticity chooses the batch numbers, and refuses {key}"))
                    .on_key()
                    .removable(false)
            });
        }
    }
    let elasticity = read(&section, out)?;
    let world = s.data_parallel_size()?;
    if !elasticity.serves(world)? {
        out.error(|| {
            section.about(|key| format!("no batch within the limits of {key} suits a world size of {world}"))
        });
    }
    Some(())
}

/// Reports what is wrong with the section itself, or gives what it asks for.
fn read(section: &Nested, out: &mut Findings) -> Option<Elasticity> {
    if !section.require(&["max_train_batch_size", "micro_batch_sizes"], Severity::Error, out) {
        return None;
    }
    let mut refuse =
        |name, fault: String| out.error(|| section.child(name).about(|key| format!("{key} {fault}")));
    let mut count = |name, default, least| {
        let number =
            section.child(name).value.map_or(Some(default), Value::as_number).filter(|n| *n >= least);
        if number.is_none() {
            refuse(name, format!("must be a number of at least {least}"));
        }
        number.map(|number| number as i64)
    };
    let fewest = count("min_gpus", 1.0, 1.0);
    let most = count("max_gpus", 10_000.0, fewest.unwrap_or(1) as f64);
    let (per_node, split) = (count("num_gpus_per_node", 1.0, 1.0), count("model_parallel_size", 1.0, 1.0));
    let limit = count("max_train_batch_size", 1.0, 1.0);
    count("min_time", 0.0, 0.0);
    let sizes = section.child("micro_batch_sizes").value?.as_list().filter(|sizes| !sizes.is_empty());
    let sizes =
        sizes.and_then(|sizes| sizes.iter().map(|size| size.as_whole().filter(|size| *size > 0)).collect());
    let Some::<Vec<i64>>(micro_batches) = sizes else {
        refuse("micro_batch_sizes", "must be a list of whole numbers above 0".into());
        return None;
    };
    let version = section.child("version");
    let version =
        version.value.map_or(Some(0.2), |_| version.number().or_else(|| version.text()?.parse().ok()));
    let by_node = version == Some(0.2);
    let (per_node, split) = (per_node?, split?);
    if !by_node && version != Some(0.1) {
        refuse("version", "must be 0.1 or 0.2".into());
    } else if split > 1 && (!by_node || per_node % split != 0) {
        refuse("model_parallel_size", "needs version 0.2, and must divide num_gpus_per_node".into());
    } else {
        let ranks_per_node = by_node.then_some(per_node / split);
        let largest = limit? / ranks_per_node.unwrap_or(1);
        if micro_batches.iter().any(|size| *size > largest) {
            refuse(
                "micro_batch_sizes",
                format!("may have none above {largest}, because of max_train_batch_size"),
            );
        } else if split == 1 {
            // With a split model, it is the script that tells DeepSpeed how many ranks share a batch.
            let prefers_larger = section.child("prefer_larger_batch").value.is_none_or(Value::is_truthy);
            return Some(Elasticity {
                micro_batches,
                limit: limit?,
                ranks: fewest?..=most?,
                ranks_per_node,
                prefers_larger,
            });
        }
    }
    None
}
