//! A tensor without values.

use std::rc::Rc;

use super::Tape;
use crate::memory::activations::heap::{Block, Size};

/// How many elements a tensor has, and the bytes of each.
#[derive(Clone, Copy, PartialEq)]
pub struct Extent {
    pub count: Size,
    pub width: f64,
}

impl Extent {
    pub fn bytes(self) -> Size {
        self.count * self.width
    }
}

/// A clone is a second reference, as in Python.
#[derive(Clone)]
pub struct Tensor {
    pub extent: Extent,
    pub(super) storage: Storage,
    /// Where on the tape its gradient goes, if it needs one.
    pub(super) node: Option<usize>,
}

impl Tensor {
    pub fn tape(&self) -> &Rc<Tape> {
        &self.storage.tape
    }

    pub(super) fn block(&self) -> Block {
        self.storage.block
    }

    pub fn needs_gradient(&self) -> bool {
        self.node.is_some()
    }

    pub fn detached(&self) -> Self {
        Self { node: None, ..self.clone() }
    }
}

/// One user of a block. It must not be cloned or dropped while the heap is borrowed.
pub(super) struct Storage {
    pub tape: Rc<Tape>,
    pub block: Block,
}

impl Clone for Storage {
    fn clone(&self) -> Self {
        Self { tape: Rc::clone(&self.tape), block: self.tape.heap.borrow_mut().share(self.block) }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.tape.heap.borrow_mut().release(self.block);
    }
}
