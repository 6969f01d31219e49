//! The register state, and the few operations that change it.

use super::Walker;
use super::assignment::{Contents, Eviction, Exit, Origin};
use super::choice::WORTH_SAVING;
use super::regs::{Move, Place, Reg, RegSet, agreeing};
use crate::lir::op::Value;
use crate::table::Buffer;
use crate::table::NONE;
use regalloc2::Block;

/// What is known of one value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Track {
    /// The position of its next use; in the past if the segment has none.
    pub next: u32,
    /// Its register, provided that the register is occupied and holds it.
    pub reg: Reg,
    /// The register that would save a move later, or `Reg::NONE`.
    pub hint: Reg,
    pub class: u8,
    flags: u8,
}

impl Track {
    /// It, or a value that takes over its register, is live across a call.
    pub const CROSSES_CALL: u8 = 1;
    /// It crosses calls often enough to pay for saving a callee-saved register.
    pub const CROSSES_OFTEN: u8 = 2;
    /// The hint is where a merge ahead wants it.
    pub const AWAITED: u8 = 4;
    /// It is defined in its home slot.
    pub const BORN_IN_SLOT: u8 = 8;
    /// It has been evicted somewhere, so evicting it again is unlikely to cost another store.
    pub const SPILLED: u8 = 16;
    /// It has a debug label.
    pub const LABELLED: u8 = 32;

    #[inline]
    pub fn new(class: usize, call_weight: f32) -> Self {
        let flags = u8::from(call_weight > 0.0) * Self::CROSSES_CALL
            + u8::from(call_weight >= WORTH_SAVING) * Self::CROSSES_OFTEN;
        Self {
            next: 0,
            reg: Reg::NONE,
            hint: Reg::NONE,
            class: class as u8,
            flags,
        }
    }

    #[inline]
    pub fn is(&self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    #[inline]
    pub fn mark(&mut self, flags: u8) {
        self.flags |= flags;
    }

    /// Asks for `reg`, or for nothing, as a merge does or as an operand does.
    #[inline]
    pub fn wish(&mut self, reg: Reg, is_awaited: bool) {
        self.hint = reg;
        self.flags = (self.flags & !Self::AWAITED) | (u8::from(is_awaited) * Self::AWAITED);
    }

    /// Takes on the wishes of `heir`, which will take over its register.
    #[inline]
    pub fn inherit(&mut self, heir: Track) {
        self.wish(heir.hint, heir.is(Self::AWAITED));
        self.flags |= heir.flags & (Self::CROSSES_CALL | Self::CROSSES_OFTEN);
    }
}

#[derive(Debug)]
pub(super) struct State {
    /// The value in each occupied register.
    pub holders: [Value; Reg::COUNT],
    pub occupied: RegSet,
    /// The occupied registers whose value is known to be in its home slot too.
    pub clean: RegSet,
    pub origin: Origin,
    /// The untouched registers read since `origin` was last told.
    read: RegSet,
}

impl Default for State {
    fn default() -> Self {
        Self {
            holders: [Value::NOTHING; Reg::COUNT],
            occupied: RegSet::EMPTY,
            clean: RegSet::EMPTY,
            origin: Origin::default(),
            read: RegSet::EMPTY,
        }
    }
}

impl Walker<'_> {
    #[inline]
    pub(super) fn holder(&self, reg: Reg) -> Value {
        self.state.holders[reg.index()]
    }

    /// The register that holds `value`, as a set that is empty if none does.
    #[inline]
    pub(super) fn regs_of(&self, value: Value) -> RegSet {
        let reg = self.track(value).reg;
        (reg.set() & self.state.occupied).when(self.holder(reg) == value)
    }

    #[inline]
    pub(super) fn reg_of(&self, value: Value) -> Option<Reg> {
        let reg = Reg(self.track(value).reg.index() as u8);
        (self.state.occupied.has(reg) & (self.holder(reg) == value)).then_some(reg)
    }

    /// Where to read the live `value` from.
    #[inline]
    pub(super) fn place_of(&self, value: Value) -> Place {
        self.reg_of(value).map_or(Place::home(value), Place::reg)
    }

    /// Notes that an instruction or a move reads `regs`.
    #[inline]
    pub(super) fn read(&mut self, regs: RegSet) {
        self.state.read |= regs & self.state.origin.untouched;
    }

    /// Makes `reg` the register of `value`, which has no other. What it held must be dead or evicted.
    #[inline]
    pub(super) fn assign(&mut self, reg: Reg, value: Value, is_clean: bool) {
        let state = &mut self.state;
        state.holders[reg.index()] = value;
        state.occupied |= reg.set();
        state.clean = (state.clean - reg.set()) | reg.set().when(is_clean);
        state.origin = Origin {
            untouched: state.origin.untouched - reg.set(),
            ..state.origin
        };
        self.preferences.opened |= reg.set();
        self.track_mut(value).reg = reg;
    }

    #[inline]
    pub(super) fn free(&mut self, regs: RegSet) {
        self.state.occupied -= regs;
    }

    /// Whether the value in the occupied `reg` is known to be in its home slot.
    #[inline]
    pub(super) fn is_stored(&self, reg: Reg) -> bool {
        self.state.clean.has(reg) | self.track(self.holder(reg)).is(Track::BORN_IN_SLOT)
    }

    /// Requires the value in the occupied `reg` to be in its home slot from here on.
    pub(super) fn store(&mut self, reg: Reg) {
        if self.is_stored(reg) {
            return;
        }
        let (value, origin) = (self.holder(reg), self.state.origin);
        self.out.evictions.add(Eviction {
            value,
            block: self.block,
            store: self.out.moves.len() as u32,
            entry: if origin.untouched.has(reg) {
                origin.entry
            } else {
                NONE
            },
        });
        self.out.moves.add(Move {
            inst: self.inst,
            from: Place::reg(reg),
            to: Place::UNDECIDED,
        });
        self.state.clean |= reg.set();
        self.track_mut(value).mark(Track::SPILLED);
    }

    /// Frees the occupied `reg`, whose value lives on in its home slot.
    pub(super) fn evict(&mut self, reg: Reg) {
        self.store(reg);
        self.free(reg.set());
    }

    /// Copies `from` into the free `to` before the current instruction.
    #[inline]
    pub(super) fn copy(&mut self, from: Place, to: Reg) {
        self.read(from.regs());
        self.out.moves.add(Move {
            inst: self.inst,
            from,
            to: Place::reg(to),
        });
    }

    /// Moves the value in `from` to the free `to`.
    pub(super) fn relocate(&mut self, from: Reg, to: Reg) {
        self.copy(Place::reg(from), to);
        self.assign(to, self.holder(from), self.state.clean.has(from));
        self.free(from.set());
    }

    /// Defines `value` in its home slot.
    pub(super) fn define_in_slot(&mut self, value: Value) {
        self.track_mut(value).mark(Track::BORN_IN_SLOT);
        self.out.born_in_slot.add(value);
    }

    /// Tells the last merge which of its registers have been read.
    #[inline]
    pub(super) fn report_reads(&mut self) {
        self.out.entries[self.state.origin.entry as usize].needed |=
            core::mem::take(&mut self.state.read);
    }

    /// Keeps the state for the successors of the current block.
    #[inline]
    pub(super) fn save_exit(&mut self) {
        let State {
            mut occupied,
            clean,
            origin,
            ..
        } = self.state;
        if self.is_frugal {
            occupied -= clean - self.affordable_regs();
        }
        let contents = self.out.save(&self.state.holders, occupied);
        self.out.visits[self.block].exit = self.out.exits.len() as u32;
        self.out.exits.add(Exit {
            contents,
            clean,
            origin,
        });
    }

    #[inline]
    fn load_contents(&mut self, contents: Contents) {
        let holders = self.out.holders(contents);
        let unchanged = agreeing(holders, &self.state.holders) & self.state.occupied;
        for reg in (contents.occupied - unchanged).iter() {
            let value = holders[reg.index()];
            self.state.holders[reg.index()] = value;
            self.tracks[value.0 as usize].reg = reg;
        }
        self.state.occupied = contents.occupied;
    }

    /// Takes up the state that `block` left.
    #[inline]
    pub(super) fn load_exit(&mut self, block: Block) {
        let exit = self.out.exits[self.out.visits[block].exit as usize];
        self.report_reads();
        self.load_contents(exit.contents);
        (self.state.clean, self.state.origin) = (exit.clean, exit.origin);
    }

    /// Takes up the state in which `block` starts.
    pub(super) fn load_entry(&mut self, block: Block) {
        let entry = self.out.visits[block].entry;
        self.load_contents(self.out.entries[entry as usize].contents);
        self.pass_entry(entry);
    }

    /// Enters the merge whose contents the registers have. Other edges may arrive with a value not
    /// yet stored, so no register is clean.
    #[inline]
    pub(super) fn pass_entry(&mut self, entry: u32) {
        self.report_reads();
        self.state.clean = RegSet::EMPTY;
        self.state.origin = Origin {
            entry,
            untouched: self.state.occupied,
        };
    }

    /// Those of `regs` whose value is live into `block`, a successor of the current one.
    #[inline(always)]
    pub(super) fn entering(&self, regs: RegSet, block: Block) -> RegSet {
        match self.facts.live.quick_enters(block) {
            Some(enters) => regs.filter(|reg| enters(self.holder(reg))),
            None => self.entering_slowly(regs, block),
        }
    }

    #[inline(never)]
    fn entering_slowly(&self, regs: RegSet, block: Block) -> RegSet {
        regs.filter(|reg| self.facts.live.enters(self.holder(reg), block))
    }
}
