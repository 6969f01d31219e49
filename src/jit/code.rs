//! A compiled function, in the author's terms.

use super::draft::{Action, Home};
use super::frame::Frame;
use super::instruction::{Instruction, Step};
use super::layout::{Ending, Layout};
use super::lowered::{Attached, Lowered, Source, part};
use super::place::{Derived, Move, Place};
use super::placement::{Placement, first_edit};
use crate::trace::Traces;
use alloc::vec::Vec;
use core::fmt::{self, Debug};
use core::ops::Range;
use regalloc2::{Allocation, Block, Edit, Function as _, Inst, ProgPoint, RegClass, VReg};

/// A step within a block.
enum Item<'a, I> {
    Move(Move),
    Inst {
        op: &'a I,
        attached: &'a Attached<I>,
        /// In [`Code::places`].
        own: Range<u32>,
        references: Range<u32>,
        /// In [`Code::derived`].
        derived: Range<u32>,
        /// In [`Code::states`].
        state: u32,
    },
}

struct Body {
    items: Range<usize>,
    /// In [`Code::targets`].
    targets: Range<usize>,
}

/// A function with registers, a frame and an order of blocks.
pub struct Code<'a, I> {
    function: &'a Lowered<I>,
    frame: Frame,
    layout: Layout,
    /// By block.
    bodies: Vec<Body>,
    endings: Vec<Ending>,
    items: Vec<Item<'a, I>>,
    places: Vec<Place>,
    derived: Vec<Derived>,
    /// Ranges of `places` and of [`Lowered::locals`]. The first state is empty.
    states: Vec<[Range<u32>; 2]>,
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

    /// Whether the code of a loop starts at this label, which is the place to align. In a rotated
    /// loop that is not the block at which the loop is entered.
    pub fn is_loop_header(&self, label: Block) -> bool {
        self.layout.is_header.get(label.index()) == Some(&true)
    }

    /// Whether the code at this label rarely runs. All such code comes last.
    pub fn is_cold(&self, label: Block) -> bool {
        self.layout.is_cold.get(label.index()) == Some(&true)
    }

    /// All that follows the prologue: hot traces straight, cold blocks last, and empty ones skipped.
    pub fn steps(&self) -> impl Iterator<Item = Step<'_, I>> {
        let order = &self.layout.order;
        order.iter().enumerate().flat_map(move |(at, &block)| {
            let (body, next) = (&self.bodies[block.index()], order.get(at + 1).copied());
            let (targets, ending) = (
                &self.targets[body.targets.clone()],
                self.endings[block.index()],
            );
            let step = move |index: usize| {
                let mut step = self.step(index);
                if let Step::Inst(inst) = &mut step
                    && index + 1 == body.items.end
                {
                    match ending {
                        Ending::Branch => (inst.targets, inst.next) = (targets, next),
                        Ending::Call => inst.handler = Some(targets[0]),
                        Ending::Exit | Ending::Jump | Ending::OnlyJump => {}
                    }
                }
                step
            };
            let jump = targets
                .last()
                .filter(|&&to| ending != Ending::Branch && Some(to) != next);
            let steps = [Step::Label(block)].into_iter();
            steps
                .chain(body.items.clone().map(step))
                .chain(jump.map(|&to| Step::Jump(to)))
        })
    }

    fn step(&self, index: usize) -> Step<'_, I> {
        match &self.items[index] {
            Item::Move(copy) => Step::Move(*copy),
            Item::Inst {
                op,
                attached,
                own,
                references,
                derived,
                state,
            } => {
                let [places, named] = &self.states[*state as usize];
                Step::Inst(Instruction {
                    op: *op,
                    places: part(&self.places, own),
                    targets: &[],
                    next: None,
                    handler: None,
                    is_safepoint: attached.is_safepoint,
                    references: part(&self.places, references),
                    derived: part(&self.derived, derived),
                    state: part(&self.places, places),
                    state_number: *state as usize,
                    named: part(&self.function.locals, named),
                })
            }
        }
    }

    pub(super) fn new(function: &'a Lowered<I>, placement: &Placement, traces: Traces) -> Self {
        let problem = &function.problem;
        let mut code = Self {
            function,
            frame: Frame::new(function, &placement.output),
            layout: Layout::default(),
            bodies: Vec::with_capacity(problem.num_blocks()),
            endings: Vec::with_capacity(problem.num_blocks()),
            items: Vec::with_capacity(problem.num_insts() + placement.output.edits.len()),
            places: Vec::with_capacity(function.sources.len() + placement.references.len()),
            derived: Vec::new(),
            states: alloc::vec![[0..0, 0..0]],
            targets: Vec::new(),
        };
        let mut next_edit = 0;
        for block in (0..problem.num_blocks()).map(Block::new) {
            next_edit = code.add_block(placement, block, next_edit);
        }
        code.layout = Layout::new(problem, traces, &code.endings);
        for target in &mut code.targets {
            *target = code.layout.landings[target.index()];
        }
        code
    }

    /// `next` is the edit after those of the block before. Returns the one after this block's.
    fn add_block(&mut self, placement: &Placement, block: Block, next: usize) -> usize {
        let function = self.function;
        let (problem, edits) = (&function.problem, &placement.output.edits);
        let (first_item, first_target) = (self.items.len(), self.targets.len());
        let insts = problem.block_insns(block);
        let mut next = first_edit(edits, ProgPoint::before(insts.first()), next);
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
                let from = self.place(from, made);
                let to = self.place(to, None);
                self.add_move(from, to, bytes);
                next += 1;
            }
            self.add_inst(placement, inst);
        }
        self.targets.extend(problem.block_succs(block));
        let body = Body {
            items: first_item..self.items.len(),
            targets: first_target..self.targets.len(),
        };
        self.endings
            .push(match function.attached[insts.last().index()].action {
                Action::Jump if body.items.is_empty() && block != Block(0) => Ending::OnlyJump,
                Action::Jump => Ending::Jump,
                Action::Call(..) => Ending::Call,
                _ if body.targets.is_empty() => Ending::Exit,
                _ => Ending::Branch,
            });
        self.bodies.push(body);
        next
    }

    fn add_inst(&mut self, placement: &Placement, inst: Inst) {
        let function = self.function;
        let attached = &function.attached[inst.index()];
        let sources = part(&function.sources, &attached.sources);
        let operands = function.problem.inst_operands(inst);
        let allocations = placement.output.inst_allocs(inst);
        let place = |code: &Self, source: Source| match source {
            Source::Operand(at) => {
                code.place(allocations[at as usize], Some(operands[at as usize].vreg()))
            }
            Source::Constant(bits) => Place::Constant(bits),
            Source::Pinned(reg) => Place::Reg(reg),
        };
        match attached.action {
            Action::Own(ref op) | Action::Call(ref op, _) => {
                let first = self.places.len() as u32;
                for &source in sources {
                    self.places.push(place(self, source));
                }
                let own = first..self.places.len() as u32 - attached.locals.len() as u32;
                let state =
                    self.share_state([own.end..self.places.len() as u32, attached.locals.clone()]);
                let firsts = [self.places.len(), self.derived.len()].map(|it| it as u32);
                if attached.is_safepoint {
                    self.add_roots(placement, inst);
                }
                let references = firsts[0]..self.places.len() as u32;
                let derived = firsts[1]..self.derived.len() as u32;
                self.items.push(Item::Inst {
                    op,
                    attached,
                    own,
                    references,
                    derived,
                    state,
                });
            }
            Action::Constant(bits) => {
                self.add_move(Place::Constant(bits), place(self, sources[0]), 8)
            }
            Action::Load(home) => {
                let (from, bytes) = self.home(home);
                self.add_move(from, place(self, sources[0]), bytes);
            }
            Action::Store(home) => {
                let (to, bytes) = self.home(home);
                self.add_move(place(self, sources[0]), to, bytes);
            }
            Action::Jump | Action::Arrive | Action::Copy | Action::Unreachable => {}
        }
    }

    /// The number of `state`, whose places are the last. They go if the state before is the same.
    fn share_state(&mut self, state: [Range<u32>; 2]) -> u32 {
        if state[0].is_empty() {
            return 0;
        }
        let view = |[places, named]: &[Range<u32>; 2]| {
            (
                part(&self.places, places),
                part(&self.function.locals, named),
            )
        };
        if self.states.last().map(view) == Some(view(&state)) {
            self.places.truncate(state[0].start as usize);
        } else {
            self.states.push(state);
        }
        self.states.len() as u32 - 1
    }

    fn add_roots(&mut self, placement: &Placement, inst: Inst) {
        let pairs = part(
            &self.function.pairs,
            &self.function.attached[inst.index()].pairs,
        );
        let mut derived = placement.derived_at(inst).iter().peekable();
        for listed in placement.references_at(inst) {
            let place = self.place(listed, None);
            let Some(&(.., value)) = derived.next_if(|entry| entry.1 == listed) else {
                self.places.push(place);
                continue;
            };
            // A pointer into an object that never moves needs no entry.
            if let Some(base) = pairs[pairs.partition_point(|pair| pair.value < value)].base {
                let base = self.place(placement.output.inst_allocs(inst)[base as usize], None);
                self.derived.push(Derived { place, base });
            }
        }
    }

    fn home(&self, home: Home) -> (Place, u8) {
        match home {
            Home::Incoming(slot) => (Place::Stack(self.frame.incoming(slot.offset)), slot.bytes),
            Home::Outgoing(slot) => (Place::Stack(slot.offset), slot.bytes),
            Home::Pinned(reg) => (Place::Reg(reg), 8),
        }
    }

    /// A constant that is needed nowhere is a move to itself, and is left out like any such move.
    fn add_move(&mut self, from: Place, to: Place, bytes: u8) {
        if from != to {
            self.items.push(Item::Move(Move { from, to, bytes }));
        }
    }

    /// `value` is what `allocation` holds, and must be given where that may be a constant.
    fn place(&self, allocation: Allocation, value: Option<VReg>) -> Place {
        match (allocation.as_reg(), allocation.as_stack()) {
            (Some(reg), _) => Place::Reg(reg),
            (_, Some(slot)) => Place::Stack(self.frame.slot(slot)),
            _ => {
                let bits = value.and_then(|value| self.function.problem.constant(value));
                Place::Constant(bits.expect("only a constant has no place"))
            }
        }
    }
}
