//! Checks the output of any allocator.
//!
//! An [`Allocator`](crate::Allocator) proves its own results, so this is for those of others, and for
//! tests. It makes the same proof, by the crate `tracera-proof`, but takes as long as that needs. It
//! also rejects what cannot make a program wrong but is surely a mistake:
//!
//! - a move from a place that is undefined on some path, unless it saves or restores a register;
//! - debug locations that are unsorted, overlap, or are wrong when an instruction in their range starts.

mod debug;
mod moves;
mod values;

use crate::allocator::proof::{Marks, Prover, Term};
use crate::jit::{Marked, Placement};
use crate::lir::Problem;
use regalloc2::{Allocation, Block, Function, Inst, MachineEnv, Output, RegClass, VReg};

pub use crate::allocator::proof::{CheckError, Fault};
#[doc(hidden)]
pub use crate::allocator::proof_hint as hint;
#[doc(hidden)]
pub use values::{Moved, moved_values};

/// Checks `output` as an allocation of `function`, and reports a fault.
///
/// ```
/// use tracera::regalloc2::{Function, MachineEnv, Output};
///
/// fn allocate(f: &impl Function, env: &MachineEnv, output: &Output) {
///     if let Err(error) = tracera::check::check(f, env, output) {
///         panic!("wrong allocation: {error}");
///     }
/// }
/// ```
pub fn check<F: Function + ?Sized>(
    function: &F,
    env: &MachineEnv,
    output: &Output,
) -> Result<(), CheckError> {
    check_marked(function, env, output, ()).map(drop)
}

/// Checks `placement` as [`check`] does, and against the marks of `problem`:
///
/// - a safepoint lists each place once, and exactly those from which a reference is later read, so
///   no stale copy is used and the collector sees nothing but references;
/// - state is in its places until its instruction has ended;
/// - a constant is never reloaded, and is stored only to become a parameter's value or for an
///   operand that must be on the stack.
pub fn check_placement(problem: &Problem, placement: &Placement) -> Result<(), CheckError> {
    let (env, output) = (problem.env(), &placement.output);
    let kinds = Marked::kinds(problem)?;
    let marks = Marked::new(problem, placement, &kinds)?;
    let seen = check_marked(problem, env, output, marks)?;
    match problem.marks.constants.is_empty() {
        true => Ok(()),
        false => seen.check_constants(problem, output),
    }
}

fn check_marked<F: Function + ?Sized>(
    function: &F,
    env: &MachineEnv,
    output: &Output,
    marks: impl Marks,
) -> Result<moves::Moves, CheckError> {
    let (mut prover, hint) = (Prover::patient(), hint(function));
    let mut observer = Observer {
        marks,
        moves: moves::Moves::new(output),
        probes: debug::Probes::default(),
    };
    if !output.debug_locations.is_empty() {
        // Only a function and an output that have passed are safe to read.
        prover.prove(function, env, output, &mut observer, &hint)?;
        observer.probes = debug::Probes::new(function, env, output)?;
    }
    prover.prove(function, env, output, &mut observer, &hint)?;
    let Observer {
        mut marks,
        moves,
        probes,
    } = observer;
    let mut holds = |term, value| prover.holds(term, value, &mut marks);
    moves.check_defined(function, output, &mut holds)?;
    probes.check(function, &mut holds)?;
    Ok(moves)
}

/// Whether a term is a value on every path, or else the block where that goes wrong.
type Holds<'a> = &'a mut dyn FnMut(Term, VReg) -> Result<(), Option<Block>>;

/// The block that has `inst`.
fn owner<F: Function + ?Sized>(function: &F, inst: Inst) -> Option<Block> {
    let owns = |&block: &Block| {
        let insts = function.block_insns(block);
        (insts.first()..=insts.last()).contains(&inst)
    };
    (0..function.num_blocks()).map(Block::new).find(owns)
}

fn fault_at<F: Function + ?Sized>(function: &F, fault: Fault, inst: Inst) -> CheckError {
    match owner(function, inst) {
        Some(block) => fault.at(block, inst),
        None => fault.anywhere(),
    }
}

/// Notes what the proof comes across.
struct Observer<M> {
    marks: M,
    moves: moves::Moves,
    probes: debug::Probes,
}

impl<M: Marks> Marks for Observer<M> {
    const OBSERVES: bool = true;

    fn is_reference(&self, value: VReg) -> bool {
        self.marks.is_reference(value)
    }

    fn is_constant(&self, value: VReg) -> bool {
        self.marks.is_constant(value)
    }

    fn made_by(&self, edit: usize) -> Option<VReg> {
        self.marks.made_by(edit)
    }

    fn safepoint(&self, inst: Inst) -> Option<&[(Inst, Allocation)]> {
        self.marks.safepoint(inst)
    }

    fn starts(&mut self, inst: Inst, read: impl FnMut(Allocation, RegClass) -> Option<Term>) {
        self.moves.reached.push(inst);
        self.probes.read(inst, read);
    }

    fn copies(&mut self, edit: usize, term: Term) {
        self.moves.copies(edit, term);
    }

    fn carries(&mut self, edit: usize, value: VReg) {
        self.moves.carries(edit, value);
        self.moves.seen[edit].is_ordinary |= !self.marks.is_constant(value);
    }
}
