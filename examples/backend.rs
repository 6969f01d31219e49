//! A whole back end without Cranelift, for a toy machine with four registers.
//!
//! It builds a function, allocates it, emits code for the toy machine, runs that code and checks
//! the result. Run it with `cargo run -p tracera --example backend`.

use std::error::Error;
use tracera::lir::{Builder, Problem};
use tracera::regalloc2::{Allocation, Block, Edit, Function, InstOrEdit, MachineEnv, Operand};
use tracera::regalloc2::{Output, PReg, PRegSet, RegClass::Int};
use tracera::{Allocator, Options};

const REGISTERS: usize = 4;
/// Holds the argument and the result of a function.
const R0: PReg = PReg::new(0, Int);
const R1: PReg = PReg::new(1, Int);
/// What the toy machine leaves in the registers that a call overwrites.
const RUBBISH: u64 = 0xdead;

fn machine() -> MachineEnv {
    let none = PRegSet::empty();
    let all = (0..REGISTERS)
        .map(|number| PReg::new(number, Int))
        .collect();
    MachineEnv {
        preferred_regs_by_class: [all, none, none],
        non_preferred_regs_by_class: [none; 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

/// `a, b = 0, 1; while n != 0 { a, b, n = b, a + b, n - 1 }; square(a) + b`
fn build() -> Result<Problem, Box<dyn Error>> {
    let mut f = Builder::new(machine());
    let [entry, header, body, exit] = [(); 4].map(|()| f.block());
    let [n, a, b] = [(); 3].map(|()| f.param(header, Int));
    let [argument, zero, one, sum, fewer, square, result] = [(); 7].map(|()| f.value(Int));
    // The toy machine overwrites its first input, as x86 does.
    let add = |to, x, y| {
        [
            Operand::reg_reuse_def(to, 1),
            Operand::reg_use(x),
            Operand::any_use(y),
        ]
    };

    f.start(entry);
    f.inst("args", &[Operand::reg_fixed_def(argument, R0)]);
    f.inst("zero", &[Operand::reg_def(zero)]);
    f.inst("one", &[Operand::reg_def(one)]);
    f.jump(header, &[argument, zero, one]);

    f.start(header);
    f.branch(
        "if_nonzero",
        &[Operand::reg_use(n)],
        &[(body, &[]), (exit, &[])],
    );

    f.start(body);
    f.inst("add", &add(sum, a, b));
    f.inst(
        "decrement",
        &[Operand::reg_reuse_def(fewer, 1), Operand::reg_use(n)],
    );
    f.jump(header, &[fewer, b, sum]);

    f.start(exit);
    let call = f.inst(
        "call_square",
        &[
            Operand::reg_fixed_def(square, R0),
            Operand::reg_fixed_use(a, R1),
        ],
    );
    f.clobber(
        call,
        (1..REGISTERS)
            .map(|number| PReg::new(number, Int))
            .collect(),
    );
    f.inst("add", &add(result, square, b));
    f.ret(&[Operand::reg_fixed_use(result, R0)]);
    Ok(f.finish()?)
}

/// An instruction of the toy machine, whose registers and stack slots form one array of cells.
struct Code<'a> {
    opcode: &'a str,
    cells: Vec<usize>,
    targets: &'a [Block],
}

/// The code of each block. Block arguments need none: the inserted moves have passed them.
fn emit<'a>(problem: &'a Problem, output: &Output) -> Vec<Vec<Code<'a>>> {
    let cell = |place: &Allocation| match place.as_reg() {
        Some(register) => register.hw_enc(),
        None => REGISTERS + place.index(),
    };
    let emit_block = |block| {
        let code = output
            .block_insts_and_edits(problem, block)
            .map(|item| match item {
                InstOrEdit::Edit(Edit::Move { from, to }) => Code {
                    opcode: "copy",
                    cells: vec![cell(to), cell(from)],
                    targets: &[],
                },
                InstOrEdit::Inst(inst) => Code {
                    opcode: problem.opcode(inst),
                    cells: output.inst_allocs(inst).iter().map(cell).collect(),
                    targets: problem.block_succs(block),
                },
            });
        code.collect()
    };
    (0..problem.num_blocks())
        .map(Block::new)
        .map(emit_block)
        .collect()
}

fn execute(blocks: &[Vec<Code>], slots: usize, argument: u64) -> u64 {
    let mut memory = vec![RUBBISH; REGISTERS + slots];
    memory[0] = argument;
    let mut next = Block::new(0);
    loop {
        for code in &blocks[next.index()] {
            match (code.opcode, &code.cells[..]) {
                ("args", _) => {}
                ("zero", &[to]) => memory[to] = 0,
                ("one", &[to]) => memory[to] = 1,
                ("copy", &[to, from]) => memory[to] = memory[from],
                ("add", &[to, _, other]) => memory[to] += memory[other],
                ("decrement", &[to, _]) => memory[to] -= 1,
                ("call_square", _) => {
                    memory[0] = memory[1] * memory[1];
                    memory[1..REGISTERS].fill(RUBBISH);
                }
                ("jump", _) => next = code.targets[0],
                ("if_nonzero", &[test]) => next = code.targets[usize::from(memory[test] == 0)],
                ("ret", _) => return memory[0],
                (other, _) => unreachable!("the toy machine has no `{other}`"),
            }
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let problem = build()?;
    println!("{problem}");

    let mut allocator = Allocator::new(Options::default());
    let output = allocator.run(&problem, problem.env())?;
    let (blocks, slots) = (emit(&problem, output), output.num_spillslots);
    for trace in allocator.traces().iter() {
        println!("{trace}");
        for code in trace
            .blocks()
            .iter()
            .flat_map(|block| &blocks[block.index()])
        {
            println!("  {} {:?}", code.opcode, code.cells);
        }
    }

    let result = execute(&blocks, slots, 10);
    println!("fib(10)^2 + fib(11) = {result}");
    assert_eq!(result, 55 * 55 + 89);
    Ok(())
}
