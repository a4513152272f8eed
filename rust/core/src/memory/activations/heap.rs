//! Counts the bytes that are alive, for every micro batch at once.

use std::cell::{Cell, RefCell};
use std::ops::{Add, Mul, Sub};
use std::rc::Rc;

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
pub struct Peak(Vec<Size>);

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
        other.0.drain(..).for_each(|moment| self.include(moment));
    }

    fn include(&mut self, moment: Size) {
        if !self.0.iter().any(|known| known.covers(moment)) {
            self.0.retain(|known| !moment.covers(*known));
            self.0.push(moment);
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

#[derive(Default)]
pub struct Heap {
    live: Cell<Size>,
    saved: Cell<Size>,
    /// The parameters' gradients that only [`Peaks::keeping`] counts.
    pub kept: Cell<Size>,
    peak: RefCell<Peaks>,
}

impl Heap {
    pub fn allocate(self: &Rc<Self>, bytes: Size) -> Rc<Block> {
        let block = self.hold(bytes);
        self.reach(self.live.get());
        block
    }

    /// A block that the peak has counted already.
    pub fn hold(self: &Rc<Self>, bytes: Size) -> Rc<Block> {
        self.live.set(self.live.get() + bytes);
        Rc::new(Block { heap: Rc::clone(self), bytes, saves: Cell::new(0) })
    }

    /// Counts moments that lie so far above `base`.
    pub fn rise(&self, peak: &Peak, base: Size) {
        peak.0.iter().for_each(|moment| self.reach(base + *moment));
    }

    fn reach(&self, moment: Size) {
        let mut peak = self.peak.borrow_mut();
        peak.accumulating.include(moment);
        peak.keeping.include(moment + self.kept.get());
    }

    pub fn live(&self) -> Size {
        self.live.get()
    }

    /// The bytes of the blocks that are saved for the backward pass, each counted once.
    pub fn saved(&self) -> Size {
        self.saved.get()
    }

    /// Adds bytes that were alive all along.
    pub fn raise_peak(&self, bytes: Size) {
        let Peaks { accumulating, keeping } = &mut *self.peak.borrow_mut();
        accumulating.0.iter_mut().chain(&mut keeping.0).for_each(|moment| *moment = *moment + bytes);
    }

    /// The peak since the last call.
    pub fn take_peak(&self) -> Peaks {
        self.peak.take()
    }

    /// The same, added to an earlier peak.
    pub fn move_peak(&self, earlier: &mut Peaks) {
        let mut peak = self.peak.borrow_mut();
        earlier.accumulating.absorb(&mut peak.accumulating);
        earlier.keeping.absorb(&mut peak.keeping);
    }

    pub fn replace_peak(&self, peak: Peaks) -> Peaks {
        self.peak.replace(peak)
    }
}

/// A tensor's storage. Like PyTorch's, it is freed when the last view of it goes.
pub struct Block {
    heap: Rc<Heap>,
    bytes: Size,
    saves: Cell<u32>,
}

impl Block {
    pub fn bytes(&self) -> Size {
        self.bytes
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.heap.live.set(self.heap.live.get() - self.bytes);
    }
}

/// Keeps a block for the backward pass.
pub struct Saved(Rc<Block>);

impl Saved {
    pub fn block(&self) -> &Rc<Block> {
        &self.0
    }

    pub fn new(block: &Rc<Block>) -> Self {
        if block.saves.replace(block.saves.get() + 1) == 0 {
            block.heap.saved.set(block.heap.saved.get() + block.bytes);
        }
        Self(Rc::clone(block))
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        let block = &self.0;
        if block.saves.replace(block.saves.get() - 1) == 1 {
            block.heap.saved.set(block.heap.saved.get() - block.bytes);
        }
    }
}
