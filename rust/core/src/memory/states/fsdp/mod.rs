//! What FSDP allocates on one rank.
//!
//! Upstream, in torch/distributed/fsdp: `_runtime_utils.py` for version 1, and `_fully_shard/_fsdp_param_group.py` for 2.

mod passes;

use self::passes::Passes;
use super::inventory::Part;
use super::moments::{Layout, Moments};
use super::units::Units;
use super::{Held, Run, pinned};
use crate::error::Result;
use crate::training::{Device, Fsdp};

struct Rank<'a> {
    run: &'a Run<'a>,
    fsdp: &'a Fsdp,
    units: Units,
    shards: f64,
    is_offloaded: bool,
    /// Accelerate reduces only in the last pass of a step, so the whole gradients pile up until then.
    piles_up: bool,
}

pub(super) fn held(run: &Run, fsdp: &Fsdp) -> Result<Held> {
    let (training, dtypes) = (run.training, &run.dtypes);
    let rank = Rank {
        run,
        fsdp,
        units: Units::of(run, fsdp)?,
        shards: fsdp.shard_group.map_or(run.processes(), |group| run.processes().min(group as f64)),
        is_offloaded: training.offload.parameters != Device::None,
        piles_up: run.accumulates() && !fsdp.reduces_every_pass,
    };
    let model = Part::whole(run.parameters, training.quantization);
    let layout = if rank.shards > 1.0 { Layout::Sliced } else { Layout::Whole };
    let moments = Moments { optimizer: training.optimizer, parameters: run.parameters, layout };

    let (outer, flat_outer) = (rank.units.outer, rank.flattened(rank.units.outer));
    let flat = model + flat_outer + outer * -1.0;
    // One rank's slice of a flat tensor may be all trained, although the rest of it is frozen.
    let share =
        (model.trained - outer.trained) / rank.shards + outer.trained.min(flat_outer.trained / rank.shards);
    let whole_gradients = if rank.piles_up { dtypes.trained_in_use * flat.trained } else { 0.0 };
    let (gathered_parameters, buckets) = run.surplus(Passes::of(&rank).moments());
    let held = Held {
        weights: model.scales,
        gradients: whole_gradients,
        buckets,
        gathered_parameters,
        ..Held::default()
    };
    if rank.is_offloaded {
        return Ok(Held { host: rank.on_host(model) + moments.bytes(dtypes.trained) * share, ..held });
    }
    let shard = dtypes.trained * flat.trained / rank.shards;
    let gradients = if run.accumulates() { whole_gradients.max(shard) } else { 0.0 };
    Ok(Held {
        weights: held.weights + flat.stored(dtypes) / rank.shards,
        gradients,
        optimizer_states: moments.on_gpu(dtypes.trained) * share,
        step: (shard + moments.temporaries(dtypes.trained, share) - gradients).max(0.0),
        host: (moments.bytes(dtypes.trained) - moments.on_gpu(dtypes.trained)) * share,
        ..held
    })
}

impl Rank<'_> {
    /// FSDP 1 makes one tensor of a unit, so all of it has a gradient if any of it does. Adapters are units of their own.
    fn flattened(&self, part: Part) -> Part {
        let is_mixed = self.fsdp.version == 1 && self.run.training.adapters.is_none() && part.trained > 0.0;
        if is_mixed { Part { trained: part.trained + part.frozen, frozen: 0.0, ..part } } else { part }
    }

    /// The shards of the weights and their gradients, which are page-locked: by FSDP 1 for each unit, frozen or not, and
    /// by FSDP 2 for each tensor.
    fn on_host(&self, model: Part) -> f64 {
        let (run, units) = (self.run, &self.units);
        let shard = |part: Part| pinned(part.stored(&run.dtypes) / self.shards);
        if run.parameters.tensors.is_empty() {
            return 2.0 * model.stored(&run.dtypes) / self.shards;
        }
        if self.fsdp.version == 1 {
            let layers: f64 = units.makes.iter().map(|(part, count)| shard(*part) * count).sum();
            return 2.0
                * (layers + shard(self.flattened(units.outer)) + shard(units.embedding) + shard(units.head));
        }
        let tensors = run.parameters.tensors.iter().map(|tensors| {
            let copies = tensors.copies as f64;
            let one = Part::of(tensors, run.training.quantization) * copies.max(1.0).recip();
            shard(one) * copies * if tensors.is_trained { 2.0 } else { 1.0 }
        });
        tensors.sum()
    }
}
