//! Adds up what an allocator does to the functions of a module.

use regalloc2::socket::Request;
use regalloc2::{Edit, Function, Inst, MachineEnv, OperandKind, Output, PRegSet, RegClass};
use std::time::Duration;
use tracera::cost::Counts;
use tracera::target::Target;

/// Sums over functions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// Functions, trampolines included.
    pub functions: u64,
    /// Instructions before allocation.
    pub instructions: u64,
    /// The time spent allocating, summed over threads.
    pub time: Duration,
    /// Inserted moves between registers.
    pub moves: u64,
    /// Inserted stores.
    pub spills: u64,
    /// Inserted loads.
    pub reloads: u64,
    /// Spill slots and saved registers.
    pub frame_bytes: u64,
}

impl Tally {
    /// The figures of one finished request, which took `time`.
    pub fn of(request: &Request<'_>, target: Option<Target>, time: Duration) -> Self {
        Self::of_output(request.function, request.env, request.output, target, time)
    }

    /// The figures of one allocation, which took `time`.
    pub fn of_output(
        function: &dyn Function,
        env: &MachineEnv,
        output: &Output,
        target: Option<Target>,
        time: Duration,
    ) -> Self {
        let counts = Counts::of(function, env, output);
        Self {
            functions: 1,
            instructions: function.num_insts() as u64,
            time,
            moves: counts.moves,
            spills: counts.spills,
            reloads: counts.reloads,
            frame_bytes: frame_bytes(function, output, target),
        }
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            functions: sum.functions + part.functions,
            instructions: sum.instructions + part.instructions,
            time: sum.time + part.time,
            moves: sum.moves + part.moves,
            spills: sum.spills + part.spills,
            reloads: sum.reloads + part.reloads,
            frame_bytes: sum.frame_bytes + part.frame_bytes,
        })
    }
}

/// The part of a stack frame that the allocator decides: the spill area, and the callee-saved
/// registers that it hands out if the target is known. Cranelift aligns each to 16 bytes.
fn frame_bytes(function: &dyn Function, output: &Output, target: Option<Target>) -> u64 {
    let spill_area = (8 * output.num_spillslots as u64).next_multiple_of(16);
    let Some(target) = target else {
        return spill_area;
    };
    let mut written = PRegSet::empty();
    for inst in (0..function.num_insts()).map(Inst::new) {
        let operands = function
            .inst_operands(inst)
            .iter()
            .zip(output.inst_allocs(inst));
        let defs = operands.filter(|(operand, _)| {
            operand.kind() == OperandKind::Def && operand.as_fixed_nonallocatable().is_none()
        });
        defs.filter_map(|(_, place)| place.as_reg())
            .for_each(|reg| written.add(reg));
    }
    for (_, Edit::Move { to, .. }) in &output.edits {
        to.as_reg().into_iter().for_each(|reg| written.add(reg));
    }
    let clobbered = target.call_clobbers();
    let saved = written.into_iter().filter(|reg| !clobbered.contains(*reg));
    let saves: u64 = saved
        .map(|reg| if reg.class() == RegClass::Int { 8 } else { 16 })
        .sum();
    spill_area + saves.next_multiple_of(16)
}
