//! Counts the bytes that are alive, for every micro batch at once.

use std::ops::{Add, Mul, Sub};

use smallvec::SmallVec;

/// An amount that is a straight line in the micro batch.
///
/// Floats are exact up to eight petabytes and cannot overflow beyond.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    per_sample: f64,
    fixed: f64,
}

impl Size {
    pub fn per_sample(per_sample: f64) -> Self {
        Self { per_sample, fixed: 0.0 }
    }

    pub fn fixed(fixed: f64) -> Self {
        Self { per_sample: 0.0, fixed }
    }

    pub fn at(self, micro_batch: f64) -> f64 {
        self.per_sample * micro_batch + self.fixed
    }

    pub fn divided_by(self, divisor: f64) -> Self {
        Self { per_sample: self.per_sample / divisor, fixed: self.fixed / divisor }
    }

    /// Whether this is at least `other` for every micro batch from one up.
    fn covers(self, other: Self) -> bool {
        self.per_sample >= other.per_sample && self.at(1.0) >= other.at(1.0)
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { per_sample: self.per_sample + other.per_sample, fixed: self.fixed + other.fixed }
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

impl Mul<f64> for Size {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { per_sample: self.per_sample * factor, fixed: self.fixed * factor }
    }
}

/// The moments of a run that can be its peak. Which one is depends on the micro batch.
#[derive(Clone, Debug, Default)]
pub struct Peak(SmallVec<[Size; 3]>);

impl Peak {
    pub fn at(&self, micro_batch: f64) -> f64 {
        self.0.iter().map(|moment| moment.at(micro_batch)).fold(0.0, f64::max)
    }

    /// The same moments, counted from `base`.
    pub fn above(mut self, base: Size) -> Self {
        self.0.iter_mut().for_each(|moment| *moment = *moment - base);
        self
    }

    fn absorb(&mut self, other: &mut Peak) {
        other.0.iter().for_each(|moment| self.include(*moment));
        other.0.clear();
    }

    #[inline]
    fn include(&mut self, moment: Size) {
        if !self.0.iter().any(|known| known.covers(moment)) {
            self.add(moment);
        }
    }

    #[inline(never)]
    fn add(&mut self, moment: Size) {
        match &mut self.0[..] {
            [only] if moment.covers(*only) => *only = moment,
            _ => {
                self.0.retain(|known| !moment.covers(*known));
                self.0.push(moment);
            }
        }
    }
}

/// A peak in two kinds of run.
#[derive(Clone, Debug, Default)]
pub struct Peaks {
    /// Each parameter's gradient is added to an earlier one, or sent away, and then freed.
    pub accumulating: Peak,
    /// Each parameter's gradient stays.
    pub keeping: Peak,
}

/// A tensor's storage, by its number. Like PyTorch's, it is freed when its last user releases it.
///
/// A replay makes thousands, so they are rows of one list and not allocations of their own.
#[derive(Clone, Copy, PartialEq)]
pub struct Block(pub usize);

/// One use of a block by a node.
#[derive(Clone, Copy)]
pub struct Hold {
    pub block: Block,
    /// Whether it is among PyTorch's saved tensors.
    pub is_saved: bool,
}

struct Uses {
    bytes: Size,
    users: u32,
    saves: u32,
}

#[derive(Default)]
pub struct Heap {
    blocks: Vec<Uses>,
    /// The numbers that can be given out again.
    freed: Vec<Block>,
    live: Size,
    saved: Size,
    /// The parameters' gradients that only [`Peaks::keeping`] counts.
    pub kept: Size,
    /// Since it was last taken or moved.
    pub peak: Peaks,
}

impl Heap {
    /// The caller is its first user.
    #[inline]
    pub fn allocate(&mut self, bytes: Size) -> Block {
        let block = self.allocate_counted(bytes);
        self.reach(self.live);
        block
    }

    /// The same for bytes that the peak has counted already.
    #[inline]
    pub fn allocate_counted(&mut self, bytes: Size) -> Block {
        self.live = self.live + bytes;
        let uses = Uses { bytes, users: 1, saves: 0 };
        let Some(block) = self.freed.pop() else {
            self.blocks.push(uses);
            return Block(self.blocks.len() - 1);
        };
        self.blocks[block.0] = uses;
        block
    }

    /// Adds a user.
    #[inline]
    pub fn share(&mut self, block: Block) -> Block {
        self.blocks[block.0].users += 1;
        block
    }

    #[inline]
    pub fn release(&mut self, block: Block) {
        let uses = &mut self.blocks[block.0];
        uses.users -= 1;
        if uses.users == 0 {
            self.live = self.live - uses.bytes;
            self.freed.push(block);
        }
    }

    #[inline]
    pub fn hold(&mut self, hold: Hold) -> Hold {
        let uses = &mut self.blocks[hold.block.0];
        if hold.is_saved && uses.saves == 0 {
            self.saved = self.saved + uses.bytes;
        }
        uses.saves += u32::from(hold.is_saved);
        uses.users += 1;
        hold
    }

    #[inline]
    pub fn let_go(&mut self, hold: Hold) {
        let uses = &mut self.blocks[hold.block.0];
        uses.saves -= u32::from(hold.is_saved);
        if hold.is_saved && uses.saves == 0 {
            self.saved = self.saved - uses.bytes;
        }
        self.release(hold.block);
    }

    /// Gives a size to a saved block that had none.
    pub fn fill(&mut self, block: Block, bytes: Size) {
        self.blocks[block.0].bytes = bytes;
        (self.live, self.saved) = (self.live + bytes, self.saved + bytes);
        self.reach(self.live);
    }

    pub fn bytes(&self, block: Block) -> Size {
        self.blocks[block.0].bytes
    }

    /// Every block's number is below this.
    pub fn numbers(&self) -> usize {
        self.blocks.len()
    }

    /// Counts moments that lie so far above `base`.
    pub fn rise(&mut self, peak: &Peak, base: Size) {
        peak.0.iter().for_each(|moment| self.reach(base + *moment));
    }

    #[inline]
    fn reach(&mut self, moment: Size) {
        self.peak.accumulating.include(moment);
        self.peak.keeping.include(moment + self.kept);
    }

    pub fn live(&self) -> Size {
        self.live
    }

    /// The bytes of the blocks that are saved for the backward pass, each counted once.
    pub fn saved(&self) -> Size {
        self.saved
    }

    /// Adds bytes that were alive all along.
    pub fn raise_peak(&mut self, bytes: Size) {
        let Peaks { accumulating, keeping } = &mut self.peak;
        accumulating.0.iter_mut().chain(&mut keeping.0).for_each(|moment| *moment = *moment + bytes);
    }

    /// Adds the peak to an earlier one, and starts anew.
    pub fn move_peak(&mut self, earlier: &mut Peaks) {
        earlier.accumulating.absorb(&mut self.peak.accumulating);
        earlier.keeping.absorb(&mut self.peak.keeping);
    }
}
