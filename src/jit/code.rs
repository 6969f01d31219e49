//! A compiled function, as the steps that an emitter takes.

use super::builder::Action;
use super::layout::{Layout, Piece};
use super::{Frame, Function, Placement};
use alloc::{vec, vec::Vec};
use core::fmt::{self, Debug};
use core::ops::Range;
use regalloc2::{Allocation, Block, Edit, Function as _, Inst, PReg, ProgPoint, RegClass, VReg};

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// In this register.
    Reg(PReg),
    /// So many bytes above the stack pointer.
    Stack(u32),
    /// Nowhere, because it is this constant.
    Constant(u64),
}

/// A copy from a register to a register of its class or to the stack, or to a register from the
/// stack or from a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Move {
    /// What is read.
    pub from: Place,
    /// What is written.
    pub to: Place,
    /// How much to copy. It is 8, except for 16 in the float moves of a function with vectors and
    /// in the saves of xmm registers, and less for Apple's narrow stack arguments.
    pub bytes: u8,
}

/// One of your instructions, with its places.
#[derive(Debug)]
#[non_exhaustive]
pub struct Instruction<'a, I> {
    /// What you gave the builder.
    pub op: &'a I,
    /// The place of each of your operands.
    pub places: &'a [Place],
    /// For a branch: the block to go to for each of your targets, which need not be that target.
    pub targets: &'a [Block],
    /// For a branch: the block that comes next, and so needs no jump.
    pub next: Option<Block>,
    /// For a safepoint: every register and slot from which a reference is read afterwards, each
    /// once. That includes its state. A collector that moves an object must update them all.
    pub references: &'a [Place],
    /// The place of each variable of the state. They hold until the instruction has ended.
    pub state: &'a [Place],
}

impl<I> Instruction<'_, I> {
    /// The hardware number of the register of operand `index`.
    ///
    /// # Panics
    ///
    /// If there is no such operand, or it may be anywhere and is not in a register.
    #[track_caller]
    pub fn reg(&self, index: usize) -> u8 {
        match self.places[index] {
            Place::Reg(reg) => reg.hw_enc() as u8,
            other => panic!("operand {index} is in {other:?}, not in a register"),
        }
    }
}

/// What to emit next.
#[derive(Debug)]
pub enum Step<'a, I> {
    /// The block starts here. The first is the entry.
    Label(Block),
    /// A move. It lies between instructions, so it may change the flags.
    Move(Move),
    /// One of your instructions.
    Inst(Instruction<'a, I>),
    /// A jump to a block that does not come next.
    Jump(Block),
}

/// A step within a block, with ranges of [`Code::places`].
enum Item<'a, I> {
    Move(Move),
    Inst(&'a I, [Range<usize>; 3]),
}

struct Body {
    items: Range<usize>,
    /// In [`Code::targets`].
    targets: Range<usize>,
    /// Whether it ends in a plain jump, rather than in its last item.
    jumps: bool,
}

/// A function with registers, a frame and an order of blocks.
pub struct Code<'a, I> {
    frame: Frame,
    order: Vec<Block>,
    /// By block.
    bodies: Vec<Body>,
    items: Vec<Item<'a, I>>,
    places: Vec<Place>,
    targets: Vec<Block>,
}

/// Lists the steps.
impl<I: Debug> Debug for Code<'_, I> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.steps()).finish()
    }
}

impl<'a, I> Code<'a, I> {
    /// The frame that the prologue must set up.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// Every block's index is below this. The builder's blocks come first, and then those that
    /// split edges.
    pub fn num_blocks(&self) -> usize {
        self.bodies.len()
    }

    /// All that follows the prologue: hot traces straight, cold blocks last, and empty ones skipped.
    pub fn steps(&self) -> impl Iterator<Item = Step<'_, I>> {
        self.order.iter().enumerate().flat_map(move |(at, &block)| {
            let (body, next) = (&self.bodies[block.index()], self.order.get(at + 1).copied());
            let targets = &self.targets[body.targets.clone()];
            let step = move |index: usize| match &self.items[index] {
                Item::Move(copy) => Step::Move(*copy),
                Item::Inst(op, ranges) => {
                    let [places, references, state] = ranges.clone().map(|r| &self.places[r]);
                    let branches =
                        !body.jumps && index + 1 == body.items.end && !targets.is_empty();
                    Step::Inst(Instruction {
                        op: *op,
                        places,
                        targets: if branches { targets } else { &[] },
                        next: next.filter(|_| branches),
                        references,
                        state,
                    })
                }
            };
            let jump = targets
                .first()
                .filter(|&&to| body.jumps && Some(to) != next);
            let steps = [Step::Label(block)].into_iter();
            steps
                .chain(body.items.clone().map(step))
                .chain(jump.map(|&to| Step::Jump(to)))
        })
    }

    pub(super) fn new(function: &'a Function<I>, placement: &Placement, pieces: &[Piece]) -> Self {
        let problem = &function.problem;
        let mut code = Self {
            frame: Frame::new(function, &placement.output),
            order: Vec::new(),
            bodies: Vec::new(),
            items: Vec::new(),
            places: Vec::new(),
            targets: Vec::new(),
        };
        let mut only_jumps = vec![false; problem.num_blocks()];
        for block in (0..problem.num_blocks()).map(Block::new) {
            let body = code.add_block(function, placement, block);
            only_jumps[block.index()] = body.jumps && body.items.is_empty() && block != Block(0);
            code.bodies.push(body);
        }
        let layout = Layout::new(problem, pieces, only_jumps);
        for target in &mut code.targets {
            *target = layout.landings[target.index()];
        }
        code.order = layout.order;
        code
    }

    fn add_block(
        &mut self,
        function: &'a Function<I>,
        placement: &Placement,
        block: Block,
    ) -> Body {
        let (problem, edits) = (&function.problem, &placement.output.edits);
        let (first_item, first_target) = (self.items.len(), self.targets.len());
        let insts = problem.block_insns(block);
        let mut next = edits.partition_point(|edit| edit.0 < ProgPoint::before(insts.first()));
        for inst in insts.iter() {
            while let Some(&(point, Edit::Move { from, to })) = edits.get(next)
                && point <= ProgPoint::before(inst)
            {
                let is_float =
                    (from.as_reg().or(to.as_reg())).is_some_and(|reg| reg.class() != RegClass::Int);
                let bytes = if is_float && from.is_some() {
                    function.float_bytes
                } else {
                    8
                };
                let made = from.is_none().then(|| placement.remade[&next]);
                let from = self.place(function, from, made);
                let to = self.place(function, to, None);
                self.add_move(from, to, bytes);
                next += 1;
            }
            self.add_inst(function, placement, inst);
        }
        self.targets.extend(problem.block_succs(block));
        Body {
            items: first_item..self.items.len(),
            targets: first_target..self.targets.len(),
            jumps: matches!(function.attached[insts.last().index()].action, Action::Jump),
        }
    }

    fn add_inst(&mut self, function: &'a Function<I>, placement: &Placement, inst: Inst) {
        let attached = &function.attached[inst.index()];
        let operands = function.problem.inst_operands(inst);
        let allocations = placement.output.inst_allocs(inst);
        let place = |code: &Self, index: usize| {
            code.place(function, allocations[index], Some(operands[index].vreg()))
        };
        match attached.action {
            Action::Own(ref op) | Action::Call(ref op) => {
                let first = self.places.len();
                for index in 0..attached.own {
                    self.places.push(place(self, index));
                }
                let second = self.places.len();
                if attached.is_safepoint {
                    for reference in placement.references_at(inst) {
                        self.places.push(self.place(function, reference, None));
                    }
                }
                let (third, state) = (self.places.len(), &function.state[attached.state.clone()]);
                let mut index =
                    operands.len() - state.iter().filter(|entry| entry.is_none()).count();
                for entry in state {
                    self.places
                        .push(entry.map_or_else(|| place(self, index), Place::Constant));
                    index += usize::from(entry.is_none());
                }
                let ranges = [first..second, second..third, third..self.places.len()];
                self.items.push(Item::Inst(op, ranges));
            }
            Action::Constant(bits) => self.add_move(Place::Constant(bits), place(self, 0), 8),
            Action::Load(room) => {
                let from = Place::Stack(self.frame.incoming(room.offset));
                self.add_move(from, place(self, 0), room.bytes);
            }
            Action::Store(room) => {
                self.add_move(place(self, 0), Place::Stack(room.offset), room.bytes)
            }
            Action::Jump | Action::Arguments | Action::Copy | Action::Unreachable => {}
        }
    }

    /// A constant that is needed nowhere is a move to itself, and is left out like any such move.
    fn add_move(&mut self, from: Place, to: Place, bytes: u8) {
        if from != to {
            self.items.push(Item::Move(Move { from, to, bytes }));
        }
    }

    /// `value` is what `allocation` holds, and must be given where that may be a constant.
    fn place(&self, function: &Function<I>, allocation: Allocation, value: Option<VReg>) -> Place {
        match (allocation.as_reg(), allocation.as_stack()) {
            (Some(reg), _) => Place::Reg(reg),
            (_, Some(slot)) => Place::Stack(self.frame.slot(slot)),
            _ => {
                let bits = value.and_then(|value| function.problem.constant(value));
                Place::Constant(bits.expect("only a constant has no place"))
            }
        }
    }
}
