//! Large functions that combine a layout, a repeated piece, live values and frequencies at random,
//! to find the growth that no single [`Shape`](super::Shape) foresees.

use super::writer::Writer;
use tracera::lir::Problem;
use tracera::regalloc2::{Function, Operand, PReg, PRegSet, RegClass, VReg};
use tracera::target::Target;

/// Where the pieces stand.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    Line,
    Conditions,
    NestedConditions,
    Switch,
    /// A switch whose cases go back to it.
    Dispatch,
    /// Side exits that meet in one block.
    Exits,
    /// Side exits that return.
    Returns,
    Loops,
    NestedLoops,
    /// Each step may go back by one, and there is a way in at both ends.
    Ladder,
}

#[derive(Clone, Copy, Debug)]
enum Piece {
    Nothing,
    Call,
    /// A call that spares no register.
    Wipe,
    /// Calls that take turns at clobbering the even and the odd registers.
    Halves,
    /// A call that takes one of the live values.
    Argument,
    Temporary,
}

/// The values that are live throughout.
#[derive(Clone, Copy, Debug)]
enum Live {
    /// One for every other register.
    Half,
    Integers,
    AllRegisters,
    Thrice,
    /// One for each register, defined by a terminator.
    Results,
}

#[derive(Clone, Copy, Debug)]
pub struct Mix {
    layout: Layout,
    piece: Piece,
    live: Live,
    /// Whether the main path reads one of the live values at each step.
    reads: bool,
    in_loop: bool,
    labelled: bool,
    first_edge: Option<f64>,
    target: Target,
}

impl Mix {
    pub fn new(seed: u64) -> Self {
        use {Layout::*, Live::*, Piece::*};
        fn pick<T: Copy, const N: usize>(rng: &mut fastrand::Rng, items: [T; N]) -> T {
            items[usize::from(rng.u8(..N as u8))]
        }
        let rng = &mut fastrand::Rng::with_seed(seed);
        let layouts = [
            Line,
            Conditions,
            NestedConditions,
            Switch,
            Dispatch,
            Exits,
            Returns,
            Loops,
            NestedLoops,
            Ladder,
        ];
        let layout = pick(rng, layouts);
        let piece = pick(rng, [Nothing, Call, Wipe, Halves, Argument, Temporary]);
        Self {
            layout,
            piece,
            live: pick(rng, [Half, Integers, AllRegisters, Thrice, Results]),
            // A line of nothing would stay tiny however many steps it had.
            reads: rng.bool() || matches!((layout, piece), (Line, Nothing)),
            in_loop: rng.bool(),
            labelled: rng.u8(..5) == 0,
            first_edge: pick(rng, [None, None, Some(0.0), Some(1.0), Some(1e6)]),
            target: pick(rng, [Target::X86_64SystemV, Target::Aarch64]),
        }
    }

    /// A function of about `insts` instructions.
    pub fn problem(&self, insts: usize) -> Problem {
        let [few, more] = [100, 200].map(|steps| self.of_steps(steps).num_insts());
        self.of_steps(insts * 100 / (more - few).max(100))
    }

    fn of_steps(&self, steps: usize) -> Problem {
        let mut w = Writer::new(self.target);
        let values = self.define(&mut w);
        let header = self.in_loop.then(|| w.builder.block());
        header.inspect(|&header| w.enter(header, &[]));
        self.lay_out(&mut w, &values, steps);
        header.inspect(|&header| w.maybe_jump(header, &[]));
        w.read(&values);
        (w.labelled, w.first_edge) = (self.labelled, self.first_edge);
        w.finish()
    }

    fn registers(&self) -> impl Iterator<Item = PReg> + use<> {
        PRegSet::from(&self.target.machine_env()).into_iter()
    }

    fn define(&self, w: &mut Writer) -> Vec<VReg> {
        let (regs, mut op) = (self.registers(), |reg: PReg| w.op_in(reg.class(), &[]));
        match self.live {
            Live::Half => regs.step_by(2).map(op).collect(),
            Live::Integers => (regs.filter(|reg| reg.class() == RegClass::Int))
                .map(op)
                .collect(),
            Live::AllRegisters => regs.map(op).collect(),
            Live::Thrice => regs.flat_map(|reg| [reg; 3].map(&mut op)).collect(),
            Live::Results => {
                let values: Vec<_> = regs.map(|reg| w.builder.value(reg.class())).collect();
                let defs: Vec<_> = values.iter().copied().map(Operand::reg_def).collect();
                let next = w.builder.block();
                w.builder.branch("try_call", &defs, &[(next, &[])]);
                w.builder.start(next);
                values
            }
        }
    }

    fn lay_out(&self, w: &mut Writer, values: &[VReg], steps: usize) {
        let sets: [PRegSet; 3] = [
            self.registers().step_by(2).collect(),
            self.registers().skip(1).step_by(2).collect(),
            self.registers().collect(),
        ];
        let value = |step: usize| values[step % values.len()];
        let piece = |w: &mut Writer, step: usize| match self.piece {
            Piece::Nothing => {}
            Piece::Call => w.call(&[]),
            Piece::Wipe => w.clobber(sets[2]),
            Piece::Halves => w.clobber(sets[step % 2]),
            Piece::Argument => {
                let regs = match value(step).class() {
                    RegClass::Int => self.target.argument_regs(),
                    _ => self.target.float_argument_regs(),
                };
                w.call(&[Operand::reg_fixed_use(value(step), regs[step % 3])]);
            }
            Piece::Temporary => _ = w.op_in(value(step).class(), &[]),
        };
        let read = |w: &mut Writer, step| w.read(self.reads.then(|| value(step)).as_slice());
        // Jumps to `to` by way of a piece, or goes on.
        let side_path = |w: &mut Writer, step, to| {
            let onwards = w.fork();
            piece(w, step);
            w.builder.jump(to, &[]);
            w.builder.start(onwards);
        };
        let new_head = |w: &mut Writer| {
            let head = w.builder.block();
            w.enter(head, &[]);
            head
        };
        match self.layout {
            Layout::Line => (0..steps).for_each(|step| {
                piece(w, step);
                read(w, step);
            }),
            Layout::Conditions => (0..steps).for_each(|step| {
                w.diamond(|w| piece(w, step));
                read(w, step);
            }),
            Layout::NestedConditions => {
                let merges = (0..steps).map(|step| {
                    let merge = w.builder.block();
                    side_path(w, step, merge);
                    (step, merge)
                });
                for (step, merge) in merges.collect::<Vec<_>>().into_iter().rev() {
                    w.enter(merge, &[]);
                    read(w, step);
                }
            }
            Layout::Switch | Layout::Dispatch => {
                let (head, end) = (new_head(w), w.builder.block());
                let to = if self.layout == Layout::Switch {
                    end
                } else {
                    head
                };
                let cases = w.fan(steps + 1);
                for (step, &case) in cases[1..].iter().enumerate() {
                    w.builder.start(case);
                    read(w, step);
                    piece(w, step);
                    w.builder.jump(to, &[]);
                }
                w.builder.start(cases[0]);
                w.enter(end, &[]);
            }
            Layout::Exits => {
                let exit = w.builder.block();
                for step in 0..steps {
                    side_path(w, step, exit);
                    read(w, step);
                }
                w.enter(exit, &[]);
            }
            Layout::Returns => (0..steps).for_each(|step| {
                let onwards = w.fork();
                piece(w, step);
                w.builder.ret(&[Operand::reg_use(value(step))]);
                w.builder.start(onwards);
                read(w, step);
            }),
            Layout::Loops => (0..steps).for_each(|step| {
                let head = new_head(w);
                read(w, step);
                side_path(w, step, head);
            }),
            Layout::NestedLoops => {
                let heads: Vec<_> = (0..steps).map(|_| new_head(w)).collect();
                for (step, &head) in heads.iter().enumerate().rev() {
                    read(w, step);
                    side_path(w, step, head);
                }
            }
            Layout::Ladder => {
                let rungs: Vec<_> = (0..steps).map(|_| w.builder.block()).collect();
                w.maybe_jump(rungs[steps - 1], &[]);
                for (step, &rung) in rungs.iter().enumerate() {
                    w.enter(rung, &[]);
                    read(w, step);
                    side_path(w, step, rungs[step.saturating_sub(1)]);
                }
            }
        }
    }
}
