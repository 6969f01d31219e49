//! A sparse set of indices. That of 0.14 is not `Sync`.

use alloc::collections::BTreeSet;
use core::fmt;
pub use published::indexset::SetBitsIter;

/// A set of indices of any size.
#[derive(Clone)]
pub struct IndexSet {
    members: BTreeSet<usize>,
}

#[allow(clippy::new_without_default, clippy::needless_lifetimes)]
impl IndexSet {
    /// The empty set.
    pub fn new() -> Self {
        Self {
            members: BTreeSet::new(),
        }
    }

    /// Adds `idx` if `val` is true, and removes it otherwise.
    pub fn set(&mut self, idx: usize, val: bool) {
        match val {
            true => self.members.insert(idx),
            false => self.members.remove(&idx),
        };
    }

    /// Becomes a copy of `other`.
    pub fn assign(&mut self, other: &Self) {
        self.members.clone_from(&other.members);
    }

    /// Whether `idx` is a member.
    pub fn get(&self, idx: usize) -> bool {
        self.members.contains(&idx)
    }

    /// Adds the members of `other`, and tells whether any was new.
    pub fn union_with(&mut self, other: &Self) -> bool {
        let before = self.members.len();
        self.members.extend(&other.members);
        self.members.len() > before
    }

    /// The members.
    pub fn iter<'a>(&'a self) -> impl Iterator<Item = usize> + 'a {
        self.members.iter().copied()
    }
}

impl fmt::Debug for IndexSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(&self.members).finish()
    }
}
