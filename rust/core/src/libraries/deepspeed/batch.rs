//! The batch equation: global = micro × accumulation × data-parallel size, exactly.

use crate::error::{Error, Result};
use crate::text::{counted, listing};

/// Divisors are searched up to this number, which takes a few milliseconds.
const LARGEST_FACTORED: i64 = 1 << 40;

/// The processes of a job, and how a script that passes an `mpu` divides them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topology {
    /// The number of processes.
    pub world_size: i64,
    /// Processes that share each layer.
    pub tensor_parallel: i64,
    /// Pipeline stages.
    pub pipeline_parallel: i64,
    /// Processes that share each sequence.
    pub sequence_parallel: i64,
}

impl Topology {
    /// Plain data parallelism.
    pub fn of(world_size: i64) -> Self {
        Self { world_size, tensor_parallel: 1, pipeline_parallel: 1, sequence_parallel: 1 }
    }

    /// The number of model replicas that see different data.
    pub fn data_parallel(&self) -> Result<i64> {
        let world = positive("world_size", self.world_size)?;
        let replica = product(&[
            positive("tensor_parallel", self.tensor_parallel)?,
            positive("pipeline_parallel", self.pipeline_parallel)?,
            positive("sequence_parallel", self.sequence_parallel)?,
        ]);
        match replica {
            Some(replica) if world % replica == 0 => Ok(world / replica),
            Some(replica) => Err(Error::config(
                "world_size",
                format!(
                    "{world} is not a multiple of {replica}, the product of the tensor, pipeline and sequence \
                     parallel sizes; {} would work",
                    listing(nearest_multiples(world, replica), "or")
                ),
            )),
            None => Err(Error::config("world_size", "the parallel sizes multiply to more than 64 bits hold")),
        }
    }
}

/// The batch numbers that are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KnownNumbers {
    /// Samples in one optimizer step, over all processes.
    pub global_batch: Option<i64>,
    /// Samples in one forward pass of one process.
    pub micro_batch: Option<i64>,
    /// Forward passes in one optimizer step.
    pub accumulation: Option<i64>,
}

/// A solved batch equation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Batch {
    /// Samples in one optimizer step, over all processes.
    pub global_batch: i64,
    /// Samples in one forward pass of one process.
    pub micro_batch: i64,
    /// Forward passes in one optimizer step.
    pub accumulation: i64,
    /// Model replicas that see different data.
    pub data_parallel: i64,
}

impl KnownNumbers {
    /// Derives the missing numbers as DeepSpeed does. `None` if they cannot be whole and positive.
    pub fn derive(&self, data_parallel: i64) -> Option<Batch> {
        let share = |global: i64, other: i64| global.checked_div(other.checked_mul(data_parallel)?);
        let (micro_batch, accumulation) = match (self.global_batch, self.micro_batch, self.accumulation) {
            (_, Some(micro), Some(accumulation)) => (micro, accumulation),
            (Some(global), Some(micro), None) => (micro, share(global, micro)?),
            (Some(global), None, steps) => (share(global, steps.unwrap_or(1))?, steps.unwrap_or(1)),
            (None, Some(micro), None) => (micro, 1),
            (None, None, _) => return None,
        };
        let global_batch = product(&[micro_batch, accumulation, data_parallel])?;
        let holds = self.global_batch.is_none_or(|given| given == global_batch);
        (holds && micro_batch > 0 && accumulation > 0 && data_parallel > 0).then_some(Batch {
            global_batch,
            micro_batch,
            accumulation,
            data_parallel,
        })
    }

    /// Why [`KnownNumbers::derive`] failed for positive numbers, with the nearest values that work.
    pub fn refusal(&self, data_parallel: i64) -> String {
        let too_large = || "the batch numbers multiply to more than 64 bits hold".to_owned();
        let Some(global) = self.global_batch else {
            return match self.micro_batch {
                None => "neither a global batch nor a micro batch is given".to_owned(),
                Some(_) => too_large(),
            };
        };
        let known = [self.micro_batch.unwrap_or(1), self.accumulation.unwrap_or(1), data_parallel];
        let Some(step) = product(&known).filter(|step| *step > 0) else { return too_large() };
        let factors = [
            self.micro_batch.map(|micro| format!("micro batch {micro}")),
            self.accumulation.map(|steps| counted(steps, "accumulation step")),
            Some(counted(data_parallel, "data-parallel rank")),
        ];
        let factors = factors.into_iter().flatten().collect::<Vec<_>>().join(" x ");
        let mut cures = Vec::new();
        let fault = if let (Some(micro), Some(_)) = (self.micro_batch, self.accumulation) {
            cures.push(format!("global batch {step}"));
            let free =
                KnownNumbers { global_batch: Some(global), micro_batch: Some(micro), accumulation: None };
            cures.extend(
                free.derive(data_parallel).map(|batch| format!("accumulation {}", batch.accumulation)),
            );
            format!("{factors} is {step}, not the global batch of {global}")
        } else {
            cures.push(format!("global batch {}", listing(nearest_multiples(global, step), "or")));
            let (name, given) =
                self.micro_batch.map_or(("accumulation", known[1]), |micro| ("micro batch", micro));
            let valid = if global % data_parallel == 0 { divisors(global / data_parallel) } else { None };
            if let Some(valid) = valid {
                let above = valid.partition_point(|divisor| *divisor < given);
                let nearest = &valid[above.saturating_sub(1)..valid.len().min(above + 1)];
                cures.push(format!("{name} {}", listing(nearest, "or")));
            }
            format!("the global batch of {global} is not a multiple of {step} ({factors})")
        };
        format!("{fault}; the nearest that work: {}", cures.join(", or "))
    }

    /// The batch equation where the accumulation or the ranks are a fraction, rounded as Python rounds it.
    pub fn holds_in_floats(&self, accumulation: Option<f64>, ranks: f64) -> bool {
        let floor_divide = |a: f64, b: f64| ((a - a % b) / b).round();
        let [global, micro, steps] = [self.global_batch, self.micro_batch, self.accumulation]
            .map(|number| number.map(|number| number as f64));
        let Some(global) = global else { return true };
        let derived = micro.map(|micro| floor_divide(floor_divide(global, micro), ranks));
        let steps = accumulation.or(steps).or(derived).unwrap_or(1.0);
        let micro = micro.unwrap_or_else(|| floor_divide(floor_divide(global, ranks), steps));
        global == micro * steps * ranks
    }

    fn validate(&self) -> Result<()> {
        let named = [
            ("global_batch", self.global_batch),
            ("micro_batch", self.micro_batch),
            ("accumulation", self.accumulation),
        ];
        named
            .into_iter()
            .try_for_each(|(name, number)| number.map_or(Ok(()), |n| positive(name, n).map(drop)))
    }
}

/// Completes the batch numbers, or says which nearby values would work.
pub fn solve(topology: Topology, given: KnownNumbers) -> Result<Batch> {
    let data_parallel = topology.data_parallel()?;
    given.validate()?;
    given.derive(data_parallel).ok_or_else(|| Error::config("global_batch", given.refusal(data_parallel)))
}

/// As [`solve`], but clamps the micro batch to one rank's share and rounds the accumulation up.
///
/// The result's global batch is the one that DeepSpeed will then train on, which may exceed the one asked for.
pub fn solve_rounding_up(topology: Topology, given: KnownNumbers) -> Result<Batch> {
    given.validate()?;
    let KnownNumbers { global_batch: global_batch @ Some(_), micro_batch: Some(micro), accumulation: None } =
        given
    else {
        return Err(Error::config(
            "round_up",
            "rounding up needs global_batch and micro_batch, and derives accumulation",
        ));
    };
    let share = solve(topology, KnownNumbers { global_batch, ..KnownNumbers::default() })?.micro_batch;
    let micro = micro.min(share);
    let accumulation = Some((share - 1) / micro + 1);
    solve(topology, KnownNumbers { global_batch: None, micro_batch: Some(micro), accumulation })
}

/// Every micro batch that reaches the global batch exactly, in rising order.
pub fn micro_batches(topology: Topology, global_batch: i64) -> Result<Vec<i64>> {
    let share =
        solve(topology, KnownNumbers { global_batch: Some(global_batch), ..KnownNumbers::default() })?
            .micro_batch;
    divisors(share).ok_or_else(|| {
        Error::config(
            "global_batch",
            format!("more than {LARGEST_FACTORED} samples for each rank cannot be listed"),
        )
    })
}

/// The divisors of a positive number in rising order, unless it is too large to factor at once.
pub fn divisors(number: i64) -> Option<Vec<i64>> {
    if !(1..=LARGEST_FACTORED).contains(&number) {
        return None;
    }
    let small: Vec<i64> = (1..=number.isqrt()).filter(|divisor| number % divisor == 0).collect();
    let large = small.iter().rev().map(|divisor| number / divisor).filter(|pair| *pair > number.isqrt());
    Some(small.iter().copied().chain(large).collect())
}

/// The number, if it is at least 1.
pub fn positive(name: &str, number: i64) -> Result<i64> {
    if number > 0 {
        Ok(number)
    } else {
        Err(Error::config(name, format!("must be at least 1, not {number}")))
    }
}

fn product(factors: &[i64]) -> Option<i64> {
    factors.iter().try_fold(1i64, |total, factor| total.checked_mul(*factor))
}

fn nearest_multiples(number: i64, step: i64) -> impl Iterator<Item = i64> {
    let below = number / step * step;
    [Some(below), below.checked_add(step)].into_iter().flatten().filter(|multiple| *multiple > 0)
}
