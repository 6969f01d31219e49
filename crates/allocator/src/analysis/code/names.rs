//! From virtual register numbers to values.
//!
//! Those numbers are sparse, so the table is not cleared between functions. Instead a clock ticks
//! once per block, across functions, and each name expires when the clock leaves the blocks that
//! its definition dominates. One comparison then refuses stale, missing and misplaced definitions.

use crate::analysis::cfg::Node;
use crate::error::ErrorKind;
use crate::lir::op::Value;
use crate::table::Buffer;
use alloc::vec::Vec;

#[derive(Clone, Copy, Debug, Default)]
struct Name {
    /// The value, then two bits of class.
    meaning: u32,
    expiry: u32,
}

#[derive(Debug, Default)]
pub(super) struct Names {
    names: Vec<Name>,
    shadowed: Vec<(usize, Name)>,
    /// The number of virtual registers in this function.
    count: usize,
    /// The clock at the start and at the end of this function.
    start: u32,
    end: u32,
}

fn find(names: &[Name], start: u32, vreg: usize) -> Option<Value> {
    let name = names.get(vreg)?;
    (name.expiry > start).then_some(Value(name.meaning >> 2))
}

impl Names {
    /// Forgets the last function. Every name of this one is in force until a block is entered.
    #[inline]
    pub fn start_function(&mut self, num_vregs: usize, num_blocks: usize) -> Scoped<'_> {
        if self.end > u32::MAX / 2 {
            self.names.fill(Name::default());
            self.end = 0;
        }
        (self.start, self.end) = (self.end, self.end + num_blocks as u32);
        self.names.cover(num_vregs, Name::default());
        self.count = num_vregs;
        self.shadowed.clear();
        Scoped {
            names: &mut self.names[..num_vregs],
            shadowed: &mut self.shadowed,
            start: self.start,
            end: self.end,
            now: self.start,
            expiry: self.end,
        }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// The value that `vreg` names anywhere in the function.
    pub fn find(&self, vreg: usize) -> Option<Value> {
        find(&self.names, self.start, vreg)
    }
}

/// The names as one block sees them.
pub(super) struct Scoped<'a> {
    names: &'a mut [Name],
    shadowed: &'a mut Vec<(usize, Name)>,
    start: u32,
    end: u32,
    now: u32,
    /// When the names that are defined now expire.
    expiry: u32,
}

impl Scoped<'_> {
    /// Blocks must come by rank.
    #[inline]
    pub fn enter(&mut self, block: &Node) {
        self.now = self.start + block.rank.0;
        self.expiry = self.now + block.dominated;
    }

    /// From now on every name of the function is in force.
    pub fn ignore_dominance(&mut self) {
        (self.now, self.expiry) = (self.start, self.end);
    }

    /// The value that `vreg` names here, if it has this class. Otherwise a number above all values.
    #[inline(always)]
    pub fn guess(&self, vreg: usize, class: usize) -> usize {
        match self.names.get(vreg) {
            Some(name) if name.expiry > self.now => {
                (name.meaning ^ class as u32).rotate_right(2) as usize
            }
            _ => {
                core::hint::cold_path();
                usize::MAX
            }
        }
    }

    /// As [`Names::find`].
    #[inline]
    pub fn find(&self, vreg: usize) -> Option<Value> {
        find(self.names, self.start, vreg)
    }

    /// Fails if `vreg` is out of range or taken, or if there is no such class.
    #[inline(always)]
    pub fn define(&mut self, vreg: usize, class: usize, value: Value) -> bool {
        let is_new = |name: &&mut Name| name.expiry <= self.start && class != 3;
        let Some(name) = self.names.get_mut(vreg).filter(is_new) else {
            return false;
        };
        *name = Name {
            meaning: value.0 << 2 | class as u32,
            expiry: self.expiry,
        };
        true
    }

    /// Lets `vreg`, which is in range, be defined again until [`Scoped::restore`].
    pub fn shadow(&mut self, vreg: usize) {
        (self.shadowed).add((vreg, core::mem::take(&mut self.names[vreg])));
    }

    pub fn restore(&mut self) {
        for (vreg, name) in self.shadowed.drain(..).rev() {
            self.names[vreg] = name;
        }
    }

    /// Why `vreg` names no value of the class that was asked for.
    #[cold]
    pub fn use_fault(&self, vreg: usize) -> ErrorKind {
        match self.names.get(vreg) {
            None => ErrorKind::OutOfRange("virtual register", vreg),
            Some(name) if name.expiry > self.now => ErrorKind::ClassMismatch(vreg),
            Some(_) => ErrorKind::Undefined(vreg),
        }
    }

    /// Why [`Scoped::define`] has failed.
    #[cold]
    pub fn def_fault(&self, vreg: usize, class: usize) -> ErrorKind {
        match self.names.get(vreg) {
            None => ErrorKind::OutOfRange("virtual register", vreg),
            Some(_) if class == 3 => ErrorKind::ClassMismatch(vreg),
            Some(_) => ErrorKind::DefinedTwice(vreg),
        }
    }
}
