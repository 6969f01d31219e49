//! The register file, numbered so that any set of registers is one word.
//!
//! Classes never exchange values. So on a machine with more than 64 registers in the classes that
//! a function uses, each class is allocated in a pass of its own.

mod regs;

pub(crate) use regs::{MaybeReg, ROW, Reg, RegSet, agreeing, holding};

use crate::error::ErrorKind;
use crate::lir::op::{CLASSES, Op, Pattern};
use crate::table::bits;
use alloc::format;
use alloc::vec::Vec;
use regalloc2::{Allocation, MachineEnv, PReg, PRegSet};

/// A class's registers by hardware encoding.
#[derive(Clone, Copy, Debug, Default)]
struct Encodings {
    preferred: u64,
    allocatable: u64,
    scratch: u64,
    stack: u64,
}

#[derive(Debug)]
pub(crate) struct Machine {
    /// The environment last seen, if it was valid.
    env: MachineEnv,
    encodings: Option<[Encodings; 3]>,
    /// Per class, the hardware encodings that get a number even if no operand names them.
    usual: [u64; 3],
    /// Per class, the hardware encodings that have a number.
    numbered: Option<[u64; 3]>,
    numbers: [MaybeReg; PReg::NUM_INDEX],
    pub allocations: [Allocation; Reg::COUNT],
    class_of: [u8; Reg::COUNT],
    /// The allocatable registers of each class. The fourth set is empty and saves a bounds check.
    pub classes: [RegSet; 4],
    /// Per class, whether it has too few registers for some plain instruction.
    pub is_cramped: [bool; 3],
    pub allocatable: RegSet,
    pub preferred: RegSet,
    pub scratch: [RegSet; 3],
    /// Fixed stack slots: they are named like registers, but move like memory.
    pub stack: RegSet,
    /// The registers whose encoding is below each power of two.
    pub below: [RegSet; 7],
    /// Changes whenever the registers get other numbers.
    pub numbering: u64,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            env: MachineEnv {
                preferred_regs_by_class: Default::default(),
                non_preferred_regs_by_class: Default::default(),
                scratch_by_class: [None; 3],
                fixed_stack_slots: Vec::new(),
            },
            encodings: None,
            usual: [0; 3],
            numbered: None,
            numbers: [MaybeReg::default(); PReg::NUM_INDEX],
            allocations: [Allocation::none(); Reg::COUNT],
            class_of: [0; Reg::COUNT],
            classes: Default::default(),
            is_cramped: [true; 3],
            allocatable: RegSet::EMPTY,
            preferred: RegSet::EMPTY,
            scratch: Default::default(),
            stack: RegSet::EMPTY,
            below: Default::default(),
            numbering: 0,
        }
    }
}

fn encodings_of(class: usize, regs: impl IntoIterator<Item = PReg>) -> Result<u64, ErrorKind> {
    regs.into_iter().try_fold(0, |set, reg| {
        if reg.index() >> 6 != class {
            let text = format!(
                "register number {} is listed under the wrong class, {:?}",
                reg.hw_enc(),
                CLASSES[class]
            );
            return Err(ErrorKind::InvalidMachine(text));
        }
        Ok(set | 1 << reg.hw_enc())
    })
}

impl Machine {
    #[inline]
    pub fn describe(&mut self, env: &MachineEnv) -> Result<(), ErrorKind> {
        let known = &self.env;
        if self.encodings.is_some()
            && (0..3).all(|class| {
                known.preferred_regs_by_class[class] == env.preferred_regs_by_class[class]
                    && known.non_preferred_regs_by_class[class]
                        == env.non_preferred_regs_by_class[class]
            })
            && known.scratch_by_class == env.scratch_by_class
            && known.fixed_stack_slots == env.fixed_stack_slots
        {
            return Ok(());
        }
        self.learn(env)
    }

    /// Whether the environment last described lets `reg` hold values.
    #[inline]
    pub fn allocates(&self, reg: PReg) -> bool {
        let class = self.encodings.map(|classes| classes[reg.class() as usize]);
        class.is_some_and(|class| class.allocatable >> reg.hw_enc() & 1 != 0)
    }

    #[cold]
    fn learn(&mut self, env: &MachineEnv) -> Result<(), ErrorKind> {
        assert!(
            Op::layout_is_known(),
            "this version of regalloc2 is not supported"
        );
        let known = &mut self.env;
        (self.encodings, self.numbered) = (None, None);
        let mut all = [Encodings::default(); 3];
        for (class, encodings) in all.iter_mut().enumerate() {
            let slots = env.fixed_stack_slots.iter().copied();
            let stack = encodings_of(class, slots.filter(|slot| slot.index() >> 6 == class))?;
            let scratch = encodings_of(class, env.scratch_by_class[class])? & !stack;
            let preferred =
                encodings_of(class, env.preferred_regs_by_class[class])? & !(stack | scratch);
            let others =
                encodings_of(class, env.non_preferred_regs_by_class[class])? & !(stack | scratch);
            *encodings = Encodings {
                preferred,
                allocatable: preferred | others,
                scratch,
                stack,
            };
        }
        known.preferred_regs_by_class = env.preferred_regs_by_class;
        known.non_preferred_regs_by_class = env.non_preferred_regs_by_class;
        known.scratch_by_class = env.scratch_by_class;
        known.fixed_stack_slots.clone_from(&env.fixed_stack_slots);
        self.usual = all.map(|class| class.allocatable | class.scratch);
        self.encodings = Some(all);
        Ok(())
    }

    /// Numbers the registers of at least the `wanted` classes, with the `fixed` ones that operands
    /// name. Fails if they are too many, which those of one class never are.
    #[inline]
    pub fn number(&mut self, wanted: [bool; 3], fixed: [u64; 3]) -> bool {
        let is_usual = |class: usize| fixed[class] & !self.usual[class] == 0;
        (self.numbered == Some(self.usual) && (0..3).all(is_usual))
            || self.number_afresh(wanted, fixed)
    }

    #[inline(never)]
    fn number_afresh(&mut self, wanted: [bool; 3], fixed: [u64; 3]) -> bool {
        let all = self.encodings.unwrap_or_default();
        let mut needed: [u64; 3] = core::array::from_fn(|class| self.usual[class] | fixed[class]);
        let fits = |needed: &[u64; 3]| {
            needed
                .iter()
                .map(|set| set.count_ones() as usize)
                .sum::<usize>()
                <= Reg::COUNT
        };
        if self.numbered == Some(needed) {
            return true;
        } else if !fits(&needed) {
            needed = core::array::from_fn(|class| if wanted[class] { needed[class] } else { 0 });
        }
        if fits(&needed) && self.numbered != Some(needed) {
            self.renumber(&all, needed);
        }
        fits(&needed)
    }

    /// Within a class the preferred registers come first, so the lowest free one is the best.
    #[cold]
    fn renumber(&mut self, all: &[Encodings; 3], needed: [u64; 3]) {
        self.numbered = Some(needed);
        self.numbers.fill(MaybeReg::default());
        self.numbering += 1;
        (self.classes, self.scratch, self.below) = Default::default();
        (self.allocatable, self.preferred, self.stack) = Default::default();
        let mut next = 0;
        for (class, (encodings, needed)) in all.iter().zip(needed).enumerate() {
            for encoding in
                bits(needed & encodings.preferred).chain(bits(needed & !encodings.preferred))
            {
                let (reg, preg) = (Reg(next), PReg::new(encoding, CLASSES[class]));
                let within = |set: u64| reg.set().when(set >> encoding & 1 != 0);
                next += 1;
                self.numbers[preg.index()] = reg.into();
                self.allocations[reg.index()] = Allocation::reg(preg);
                self.class_of[reg.index()] = class as u8;
                self.classes[class] |= within(encodings.allocatable);
                self.preferred |= within(encodings.preferred);
                self.scratch[class] |= within(encodings.scratch);
                self.stack |= within(encodings.stack);
                for (log, below) in self.below.iter_mut().enumerate() {
                    *below |= reg.set().when(encoding >> log == 0);
                }
            }
            self.allocatable |= self.classes[class];
            self.is_cramped[class] = (self.classes[class].count() as usize) < Pattern::MOST_USES;
        }
    }

    /// Per class, the hardware encodings that name fixed stack slots.
    #[inline]
    pub fn stack_encodings(&self) -> [u64; 3] {
        (self.encodings.as_ref()).map_or([0; 3], |all| all.each_ref().map(|class| class.stack))
    }

    /// The register with this `PReg` index, if it has been numbered.
    #[inline]
    pub fn number_of(&self, index: usize) -> MaybeReg {
        self.numbers[index % PReg::NUM_INDEX]
    }

    /// The register with this `PReg` index, which must have been numbered.
    #[inline]
    pub fn reg(&self, index: usize) -> Reg {
        let number = self.number_of(index).get();
        debug_assert!(number.is_some());
        number.unwrap_or_default()
    }

    #[inline]
    pub fn class(&self, class: usize) -> RegSet {
        self.classes[class & 3]
    }

    #[inline]
    pub fn class_of(&self, reg: Reg) -> usize {
        self.class_of[reg.index()].into()
    }

    pub fn preg(&self, reg: Reg) -> PReg {
        PReg::from_index(self.allocations[reg.index()].index())
    }

    /// Those of `pregs` that have a number.
    pub fn translate(&self, pregs: PRegSet) -> RegSet {
        let numbers = pregs
            .into_iter()
            .map(|preg| self.numbers[preg.index() % PReg::NUM_INDEX]);
        numbers.fold(RegSet::EMPTY, |set, number| set | number.set())
    }
}
