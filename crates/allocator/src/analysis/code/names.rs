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
    /// The number of virtual registers in this function.
    count: usize,
    /// The clock at the start and at the end of this function, and now.
    start: u32,
    end: u32,
    now: u32,
    /// When the names that are defined now expire.
    expiry: u32,
    ignores_dominance: bool,
}

impl Names {
    pub fn start_function(&mut self, num_vregs: usize, num_blocks: usize) {
        if self.end > u32::MAX / 2 {
            self.names.fill(Name::default());
            self.end = 0;
        }
        (self.start, self.end) = (self.end, self.end + num_blocks as u32);
        self.names.cover(num_vregs, Name::default());
        (self.count, self.ignores_dominance) = (num_vregs, false);
    }

    /// Blocks must come by rank.
    #[inline]
    pub fn enter(&mut self, block: &Node) {
        self.now = self.start + block.rank.0;
        self.expiry = self.now + block.dominated;
    }

    /// From now on every name of the function is in force.
    pub fn ignore_dominance(&mut self) {
        (self.now, self.expiry) = (self.start, self.end);
        self.ignores_dominance = true;
    }

    #[inline]
    pub fn ignores_dominance(&self) -> bool {
        self.ignores_dominance
    }

    #[inline]
    pub fn scoped(&mut self) -> Scoped<'_> {
        Scoped {
            names: &mut self.names[..self.count],
            start: self.start,
            now: self.now,
            expiry: self.expiry,
        }
    }

    /// Why `vreg` names no value of the class that was asked for.
    #[cold]
    pub fn fault(&self, vreg: usize) -> ErrorKind {
        if vreg >= self.count {
            ErrorKind::OutOfRange("virtual register", vreg)
        } else if self.names[vreg].expiry > self.now {
            ErrorKind::ClassMismatch(vreg)
        } else {
            ErrorKind::Undefined(vreg)
        }
    }

    /// The value that `vreg` names anywhere in the function.
    pub fn find(&self, vreg: usize) -> Option<Value> {
        let name = self.names.get(vreg)?;
        (name.expiry > self.start).then_some(Value(name.meaning >> 2))
    }

    #[inline]
    pub fn define(&mut self, vreg: usize, class: usize, value: Value) -> Result<(), ErrorKind> {
        if self.scoped().define(vreg, class, value) {
            Ok(())
        } else if vreg >= self.count {
            Err(ErrorKind::OutOfRange("virtual register", vreg))
        } else if class == 3 {
            Err(ErrorKind::ClassMismatch(vreg))
        } else {
            Err(ErrorKind::DefinedTwice(vreg))
        }
    }

    /// Lets `vreg`, which is in range, be defined again.
    pub fn forget(&mut self, vreg: usize) {
        self.names[vreg] = Name::default();
    }
}

/// The names as one block sees them.
pub(super) struct Scoped<'a> {
    names: &'a mut [Name],
    start: u32,
    now: u32,
    expiry: u32,
}

impl Scoped<'_> {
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
}
