//! A heap whose collector moves every live object.

use std::cell::{Cell, RefCell};
use tracera::jit::Type;

/// An object starts with five words: an integer, a float, a reference, its new address once it has
/// moved, and its size in bytes. Its elements follow.
pub const HEADER: u32 = 40;
const FORWARD: u32 = 24;
pub const SIZE: u32 = 32;
/// What the collector leaves of an object, so that a stale reference shows at once.
const POISON: u64 = 0xdead_dead_dead_dead;

/// The offset of the field of this type.
pub fn field(ty: Type) -> u32 {
    match ty {
        Type::F64 => 8,
        Type::Ref => 16,
        _ => 0,
    }
}

/// The word at `offset` from `address`.
///
/// # Safety
///
/// It must be in an object of the heap, or in a frame of compiled code that waits for a call.
pub unsafe fn word<'a>(address: u64, offset: u32) -> &'a Cell<u64> {
    unsafe { &*((address + u64::from(offset)) as *const Cell<u64>) }
}

/// Compiled code allocates by itself, with the first two fields.
#[derive(Default)]
#[repr(C)]
pub struct Heap {
    top: Cell<u64>,
    limit: Cell<u64>,
    /// The objects, and what is left of those before the last collection.
    spaces: RefCell<[Vec<Cell<u64>>; 2]>,
    /// How many bytes can be taken between two collections, at the least.
    room: u64,
    pub collections: Cell<u64>,
}

impl Heap {
    pub fn new(room: u64) -> Self {
        Self {
            room,
            ..Self::default()
        }
    }

    /// A new object of so many bytes with zeros in it, if there is room.
    pub fn bump(&self, bytes: u32) -> Option<u64> {
        let object = self.top.replace(self.top.get() + u64::from(bytes));
        (self.top.get() <= self.limit.get()).then(|| {
            // SAFETY: the object ends within the space.
            unsafe { word(object, SIZE) }.set(bytes.into());
            object
        })
    }

    /// Copies what `roots` lead to into a new space with `bytes` to spare, and updates them.
    ///
    /// # Safety
    ///
    /// Each root must be null or an object, and no other reference may be used afterwards.
    pub unsafe fn collect(&self, roots: &[&Cell<u64>], bytes: u32) {
        let mut spaces = self.spaces.borrow_mut();
        let used = self.limit.get().saturating_sub(spaces[0].as_ptr() as u64);
        let room = self.room + u64::from(bytes);
        let space = vec![Cell::new(0); (used + used / 2 + room).div_ceil(8) as usize];
        let start = space.as_ptr() as u64;
        let mut top = start;
        for mut reference in roots.iter().copied() {
            // An object holds one reference, so what a root leads to is a chain.
            while let old @ 1.. = reference.get() {
                // SAFETY: `old` is an object, and `top` is within the new space.
                let at = |object, offset| unsafe { word(object, offset) };
                if let moved @ 1.. = at(old, FORWARD).get() {
                    reference.set(moved);
                    break;
                }
                let size = at(old, SIZE).get();
                for offset in (0..size as u32).step_by(8) {
                    at(top, offset).set(at(old, offset).replace(POISON));
                }
                at(old, FORWARD).set(top);
                reference.set(top);
                reference = at(top, field(Type::Ref));
                top += size;
            }
        }
        self.top.set(top);
        self.limit.set(top + (top - start) / 2 + room);
        spaces.swap(0, 1);
        spaces[0] = space;
        self.collections.update(|count| count + 1);
    }
}
