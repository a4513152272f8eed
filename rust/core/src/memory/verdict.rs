//! From tensors to a whole process, and whether that fits a GPU. These are the only fitted numbers.

use std::fmt;

use super::size::GIB;

/// What a GPU usually needs beside the tensors: a fixed part, and a share of them.
pub(super) const USUAL_RESERVE: f64 = 1.5 * GIB;
pub(super) const USUAL_SHARE: f64 = 0.05;
/// The CUDA context and the kernels' code.
const CONTEXT: f64 = 0.75 * GIB;
/// NCCL's buffers, in a run on several GPUs.
const COMMUNICATORS: f64 = 0.75 * GIB;
/// The gaps in torch's allocator, as a share of the tensors that come and go in the passes.
const GAPS: f64 = 0.35;

/// Whether a run fits a GPU, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// The tensors fit with every allowance.
    Fits,
    /// The tensors fit, and the allocator's gaps decide. Or else activations or images are not known.
    Tight,
    /// The tensors and the CUDA context alone are too much.
    DoesNotFit,
}

/// The bytes of one process, counted in four ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Totals {
    /// The most that tensors take.
    pub allocated: u64,
    /// Those, and the gaps that torch's allocator leaves between them.
    pub reserved: u64,
    /// Those, and the CUDA context.
    pub process: u64,
    /// What the GPU usually must have. On a full GPU the allocator gives back most of its gaps.
    pub peak: u64,
}

impl Totals {
    /// `moving` is the part of the tensors that each pass makes anew. A `reserve` replaces every allowance.
    pub(super) fn of(allocated: u64, moving: u64, is_alone: bool, reserve: Option<u64>) -> Self {
        let bytes = |amount: f64| amount.round() as u64;
        let usual = bytes(USUAL_RESERVE + USUAL_SHARE * allocated as f64);
        let context = bytes(if is_alone { CONTEXT } else { CONTEXT + COMMUNICATORS });
        let gaps = if reserve.is_some() { 0 } else { bytes(GAPS * moving as f64) };
        let reserved = allocated.saturating_add(gaps);
        Self {
            allocated,
            reserved,
            process: reserved.saturating_add(reserve.unwrap_or(context)),
            peak: allocated.saturating_add(reserve.unwrap_or(usual)),
        }
    }

    /// The smallest GPU that gets the verdict "fits".
    pub fn safe(&self) -> u64 {
        self.process.max(self.peak)
    }

    /// The smallest GPU that escapes the verdict "does not fit": the process without any gap.
    pub fn least(&self) -> u64 {
        self.allocated.saturating_add(self.process.saturating_sub(self.reserved))
    }

    /// Totals that leave activations or images out never fit for sure.
    pub fn verdict(&self, gpu_memory: u64, is_partial: bool) -> Verdict {
        if self.least() > gpu_memory {
            Verdict::DoesNotFit
        } else if self.safe() > gpu_memory || is_partial {
            Verdict::Tight
        } else {
            Verdict::Fits
        }
    }
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fits => "fits",
            Self::Tight => "tight",
            Self::DoesNotFit => "does not fit",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
