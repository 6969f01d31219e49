//! The containers that every phase builds on. All keep their memory from one function to the next.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::{Cell, OnceCell};
use core::fmt;
use core::ops::{Deref, DerefMut, Index, IndexMut, Range};
use regalloc2::Block;

/// Declares a typed index, which a [`Table`] takes and a `PackedOption` holds.
macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) struct $name(pub u32);

        impl cranelift_entity::packed_option::ReservedValue for $name {
            #[inline]
            fn reserved_value() -> Self {
                Self(u32::MAX)
            }

            #[inline]
            fn is_reserved_value(&self) -> bool {
                self.0 == u32::MAX
            }
        }

        impl $crate::table::Key for $name {
            #[inline]
            fn at(position: usize) -> Self {
                Self(position as u32)
            }

            #[inline]
            fn position(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use index_type;

/// A range of `u32` indices that can be copied.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            end: end as u32,
        }
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn last(self) -> u32 {
        self.end - 1
    }
}

/// What a [`Table`] is indexed by. regalloc2's `Block` is no `EntityRef`, hence this trait.
pub(crate) trait Key: Copy {
    fn at(position: usize) -> Self;
    fn position(self) -> usize;
}

impl Key for Block {
    #[inline]
    fn at(position: usize) -> Self {
        Self(position as u32)
    }

    #[inline]
    fn position(self) -> usize {
        self.0 as usize
    }
}

/// One entry per key.
#[derive(Clone, Debug)]
pub(crate) struct Table<K, T>(Vec<T>, core::marker::PhantomData<K>);

impl<K, T> Default for Table<K, T> {
    fn default() -> Self {
        Self(Vec::new(), core::marker::PhantomData)
    }
}

impl<K: Key, T> Table<K, T> {
    /// The key that the next entry will get.
    #[inline]
    pub fn next_key(&self) -> K {
        K::at(self.0.len())
    }

    #[inline]
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = K> + use<K, T> {
        (0..self.0.len()).map(K::at)
    }

    /// The root above `key` in a forest whose roots are their own `parent`. Halves the path to it.
    #[inline]
    pub fn root(&mut self, mut key: K, parent: fn(&mut T) -> &mut K) -> K {
        loop {
            let above = *parent(&mut self[key]);
            if above.position() == key.position() {
                return key;
            }
            let next = *parent(&mut self[above]);
            *parent(&mut self[key]) = next;
            key = next;
        }
    }
}

#[cfg(all(debug_assertions, feature = "std"))]
std::thread_local! {
    /// Nearly every loop looks something up in a table, so this thread's lookups measure its work.
    pub(crate) static LOOKUPS: core::cell::Cell<usize> = const { core::cell::Cell::new(0) };
}

#[inline(always)]
fn count_lookup() {
    #[cfg(all(debug_assertions, feature = "std"))]
    LOOKUPS.set(LOOKUPS.get().wrapping_add(1));
}

impl<K: Key, T> Index<K> for Table<K, T> {
    type Output = T;
    #[inline]
    fn index(&self, key: K) -> &T {
        count_lookup();
        &self.0[key.position()]
    }
}

impl<K: Key, T> IndexMut<K> for Table<K, T> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut T {
        count_lookup();
        &mut self.0[key.position()]
    }
}

impl<K, T> Deref for Table<K, T> {
    type Target = Vec<T>;
    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<K, T> DerefMut for Table<K, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

/// Sizing a buffer for the next function.
pub(crate) trait Buffer<T> {
    /// Makes it `len` copies of `value`.
    fn refill(&mut self, len: usize, value: T);
    /// Makes it at least `len` long. What earlier functions left in it stays, so the caller must
    /// write an entry before reading it, or be able to tell a stale one.
    fn cover(&mut self, len: usize, value: T);
    /// Empties it, and makes room for exactly `len` entries.
    fn restart(&mut self, len: usize);
    /// As `push`, but without doubling the memory.
    fn add(&mut self, value: T);
}

/// How much a full buffer grows: by enough to keep the copying linear, and little more.
fn headroom(len: usize) -> usize {
    len / 8 + len.clamp(16, 256)
}

impl<T: Clone> Buffer<T> for Vec<T> {
    #[inline]
    fn restart(&mut self, len: usize) {
        #[cold]
        fn replace<T>(buffer: &mut Vec<T>, len: usize) {
            // Freeing first spares the copy, and holding both at once.
            *buffer = Vec::new();
            buffer.reserve_exact(len);
        }
        self.clear();
        if self.capacity() < len {
            replace(self, len.max(self.capacity() + self.capacity() / 8));
        }
    }

    #[inline]
    fn add(&mut self, value: T) {
        #[cold]
        #[inline(never)]
        fn grow<T>(buffer: &mut Vec<T>) {
            buffer.reserve_exact(headroom(buffer.len()));
        }
        // Were `value` passed to `grow`, it would be built on the stack and then copied, which stalls.
        if self.len() == self.capacity() {
            grow(self);
        }
        self.push(value);
    }

    #[inline]
    fn refill(&mut self, len: usize, value: T) {
        self.restart(len);
        self.resize(len, value);
    }

    #[inline]
    fn cover(&mut self, len: usize, value: T) {
        #[cold]
        fn grow<T: Clone>(buffer: &mut Vec<T>, len: usize, value: T) {
            let len = len.max(buffer.len() + headroom(buffer.len()));
            buffer.reserve_exact(len - buffer.len());
            buffer.resize(len, value);
        }
        if self.len() < len {
            grow(self, len, value);
        }
    }
}

/// The positions of the set bits of a word, lowest first.
#[inline]
pub(crate) fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        (word != 0).then(|| {
            let lowest = word.trailing_zeros() as usize;
            word &= word - 1;
            lowest
        })
    })
}

/// A result that is made when it is first asked for, in the memory of the last one.
#[derive(Default)]
pub(crate) struct Lazy<T> {
    made: OnceCell<Box<T>>,
    spare: Cell<Option<Box<T>>>,
}

impl<T: Default> Lazy<T> {
    pub fn get(&self, fill: impl FnOnce(&mut T)) -> &T {
        self.made.get_or_init(|| {
            let mut made = self.spare.take().unwrap_or_default();
            fill(&mut made);
            made
        })
    }

    #[inline]
    pub fn forget(&mut self) {
        if let Some(made) = self.made.take() {
            self.spare.set(Some(made));
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Lazy<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.made.fmt(f)
    }
}
