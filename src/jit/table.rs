//! What a runtime keeps of its calls and guards, and the walk over a stack of their frames.
//!
//! Nothing here touches memory: addresses are numbers, and the runtime says what is at one.

use super::frame::Frame;
use super::instruction::Instruction;
use super::place::{Derived, Local, Move, Place};
use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::Range;
use regalloc2::PReg;

/// A call or a guard, with data `T` of your own, such as its bytecode or its handler's address.
#[derive(Clone, Debug)]
pub struct Site<T> {
    /// What you gave [`Table::insert`].
    pub data: T,
    frame_size: u32,
    restores: Arc<[Move]>,
    references: Arc<[Place]>,
    derived: Arc<[Derived]>,
    locals: Arc<[Local]>,
}

impl<T> Site<T> {
    /// As [`Frame::size`].
    pub fn frame_size(&self) -> u32 {
        self.frame_size
    }

    /// As [`Frame::restores`].
    pub fn restores(&self) -> &[Move] {
        &self.restores
    }

    /// As [`Instruction::references`].
    pub fn references(&self) -> &[Place] {
        &self.references
    }

    /// As [`Instruction::derived`].
    pub fn derived(&self) -> &[Derived] {
        &self.derived
    }

    /// As [`Instruction::locals`].
    pub fn locals(&self) -> &[Local] {
        &self.locals
    }
}

/// Sites by return address. It borrows nothing from the code that it describes.
#[derive(Clone, Debug)]
pub struct Table<T>(BTreeMap<u64, Site<T>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

/// `items` as a list, which is `before` if that is equal.
fn shared<T: PartialEq + Copy>(
    before: Option<&Arc<[T]>>,
    items: impl Iterator<Item = T>,
) -> Arc<[T]> {
    let items: Vec<T> = items.collect();
    before
        .filter(|before| ***before == *items)
        .cloned()
        .unwrap_or_else(|| items.into())
}

impl<T> Table<T> {
    /// Notes `inst`, of a function with `frame`, under the address to which its call returns. For a
    /// guard that is the call in its exit. Neighbours share their lists where these are equal.
    pub fn insert<I>(&mut self, address: u64, frame: &Frame, inst: &Instruction<I>, data: T) {
        let before = self.0.range(..address).next_back().map(|entry| entry.1);
        let site = Site {
            data,
            frame_size: frame.size(),
            restores: shared(before.map(|it| &it.restores), frame.restores()),
            references: shared(
                before.map(|it| &it.references),
                inst.references.iter().copied(),
            ),
            derived: shared(before.map(|it| &it.derived), inst.derived.iter().copied()),
            locals: shared(before.map(|it| &it.locals), inst.locals()),
        };
        self.0.insert(address, site);
    }

    /// Takes in the sites of `function`, whose addresses are offsets in code that is now at `start`.
    pub fn append(&mut self, start: u64, function: Self) {
        let sites = function.0.into_iter();
        self.0
            .extend(sites.map(|(offset, site)| (start.wrapping_add(offset), site)));
    }

    /// Forgets the sites at `addresses`, when their code is freed.
    pub fn remove(&mut self, addresses: Range<u64>) {
        while !addresses.is_empty()
            && let Some((&address, _)) = self.0.range(addresses.clone()).next()
        {
            self.0.remove(&address);
        }
    }

    /// The site whose call returns to `address`.
    pub fn get(&self, address: u64) -> Option<&Site<T>> {
        self.0.get(&address)
    }

    /// The frames that wait for a call, innermost first, up to the first return address that the
    /// table lacks. So every call that may lead here needs a site, even one without roots.
    ///
    /// `frame_pointer` is that of the stub which compiled code called: it points to its caller's
    /// frame pointer, and the return address follows that. `registers` says at which address the
    /// stub stored each register. It must store, and load again afterwards, all that the call
    /// preserves; for a guard, all that may hold state. `read` gives the 8 bytes at an address.
    pub fn walk(
        &self,
        mut frame_pointer: u64,
        registers: impl IntoIterator<Item = (PReg, u64)>,
        mut read: impl FnMut(u64) -> u64,
    ) -> impl Iterator<Item = Activation<'_, T>> {
        let mut registers: Vec<_> = registers.into_iter().collect();
        core::iter::from_fn(move || {
            let return_address = read(frame_pointer.wrapping_add(8));
            let site = self.get(return_address)?;
            frame_pointer = read(frame_pointer);
            let frame = Activation {
                site,
                return_address,
                frame_pointer,
                registers: registers.clone(),
            };
            for restore in site.restores() {
                if let (Some(address), Place::Reg(reg)) = (frame.address(restore.from), restore.to)
                {
                    registers.retain(|entry| entry.0 != reg);
                    registers.push((reg, address));
                }
            }
            Some(frame)
        })
    }
}

/// A frame that waits at a site.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Activation<'a, T> {
    /// Where it waits.
    pub site: &'a Site<T>,
    /// That site's address.
    pub return_address: u64,
    /// Its frame pointer.
    pub frame_pointer: u64,
    registers: Vec<(PReg, u64)>,
}

impl<T> Activation<'_, T> {
    /// Its stack pointer.
    pub fn stack_pointer(&self) -> u64 {
        self.frame_pointer.wrapping_sub(self.site.frame_size.into())
    }

    /// Where this frame's `place` is in memory. A register is where the nearest callee saved it, or
    /// else where the stub did. A constant, or a register that neither stored, is nowhere.
    pub fn address(&self, place: Place) -> Option<u64> {
        match place {
            Place::Reg(reg) => self.registers.iter().find(|it| it.0 == reg).map(|it| it.1),
            Place::Stack(offset) => Some(self.stack_pointer().wrapping_add(offset.into())),
            Place::Constant(_) => None,
        }
    }

    /// The address of each reference.
    ///
    /// # Panics
    ///
    /// This and the two methods below panic at a register that the stub did not store.
    pub fn roots(&self) -> impl Iterator<Item = u64> {
        self.site.references.iter().map(|&place| self.stored(place))
    }

    /// The address of each derived pointer, and that of its base. Take their difference before any
    /// root is updated, and add it to the new base afterwards.
    pub fn derived(&self) -> impl Iterator<Item = (u64, u64)> {
        self.site
            .derived
            .iter()
            .map(|it| (self.stored(it.place), self.stored(it.base)))
    }

    /// Each variable of the state, with its first 8 bytes. `read` gives those at an address.
    pub fn locals(&self, mut read: impl FnMut(u64) -> u64) -> impl Iterator<Item = (Local, u64)> {
        self.site
            .locals
            .iter()
            .map(move |&local| match local.place {
                Place::Constant(bits) => (local, bits),
                place => (local, read(self.stored(place))),
            })
    }

    /// To pass over a root would let the collector free a live object.
    fn stored(&self, place: Place) -> u64 {
        self.address(place)
            .unwrap_or_else(|| panic!("`walk` was not told where {place:?} is stored"))
    }
}
