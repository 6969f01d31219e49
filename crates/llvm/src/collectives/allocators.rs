//! Finds the functions that only wrap an allocation, as `xmalloc` does.
//!
//! Where such a function is not copied into its callers, all that it allocates would be one object,
//! which then holds every pointer of the program. So each of its calls gets an object of its own.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::graph::{Edges, components};
use super::op::Op;
use super::program::*;

/// A larger function is taken to be more than a wrapper, in blocks.
const MAX_BLOCKS: usize = 32;

pub fn find(program: &Program) -> SecondaryMap<Function, bool> {
    let mut callees = Edges::new();
    for function in program.functions.keys() {
        callees[function] = program.callees(function).collect();
    }
    let mut found = SecondaryMap::new();
    for function in components(&callees, program.functions.keys()).concat() {
        let is_small = program.functions[function].blocks.len() <= MAX_BLOCKS;
        found[function] = is_small && wraps(program, function, &found);
    }
    found
}

/// Whether `function` returns new memory, and neither keeps its address nor puts a pointer there.
fn wraps(program: &Program, function: Function, known: &SecondaryMap<Function, bool>) -> bool {
    let blocks = || {
        program.functions[function]
            .blocks()
            .map(|block| &program.blocks[block])
    };
    let has = |new: &FxHashSet<Var>, operand: &Operand| matches!(operand, Operand::Var(var) if new.contains(var));
    let mut new = FxHashSet::default();
    loop {
        let count = new.len();
        for block in blocks() {
            for inst in &block.insts {
                new.extend(match inst {
                    Inst::Allocate { to, object }
                        if program.objects[*object].storage == Storage::Heap =>
                    {
                        Some(*to)
                    }
                    Inst::Offset { to, base, .. } if has(&new, base) => Some(*to),
                    Inst::Compute {
                        to,
                        op: Op::Mix | Op::Select,
                        args,
                        ..
                    } if args.iter().any(|arg| has(&new, arg)) => Some(*to),
                    Inst::Call(call)
                        if program.function_at(call.callee).is_some_and(|f| known[f]) =>
                    {
                        Some(call.result)
                    }
                    _ => None,
                });
            }
            if let End::Jump(to, args) = &block.end {
                for (&param, arg) in program.blocks[*to].params.iter().zip(args) {
                    new.extend(has(&new, arg).then_some(param));
                }
            }
        }
        if new.len() == count {
            break;
        }
    }
    let does_more = |inst: &Inst| match *inst {
        Inst::Store {
            address,
            value,
            write: Write::Plain,
            ..
        } => has(&new, &value) || has(&new, &address) && !matches!(value, Operand::Int(_)),
        Inst::Copy { target, .. } => has(&new, &target),
        Inst::Call(ref call) => call.args.iter().any(|arg| has(&new, arg)),
        _ => false,
    };
    let returns_new =
        |block: &BlockData| matches!(block.end, End::Return(value, _) if has(&new, &value));
    blocks().any(returns_new) && !blocks().flat_map(|block| &block.insts).any(does_more)
}
