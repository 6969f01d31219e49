//! Families of functions that grow in one respect each, to show that cost stays linear.

mod carry;
mod mix;
mod writer;

pub use carry::Carry;
pub use mix::Mix;

use tracera::lir::Problem;
use tracera::regalloc2::OperandConstraint::{Any, Limit};
use tracera::regalloc2::{
    Block, Function, Inst, Operand, OperandKind, OperandPos, PReg, PRegSet, RegClass, VReg,
};
use tracera::target::Target;
use writer::Writer;

/// A name, and what writes a function of about that many instructions.
pub struct Shape(pub &'static str, fn(&mut Writer, usize));

pub const SHAPES: &[Shape] = &[
    Shape("straight line", straight_line),
    Shape("moving argument", moving_argument),
    Shape("distinct clobber sets", distinct_clobbers),
    Shape("loops tested at the end", |w, n| nest(w, n / 6, false, 0)),
    Shape("loops tested at the top", |w, n| nest(w, n / 6, true, 0)),
    Shape("loops around 100 values", |w, n| nest(w, n / 6, false, 100)),
    Shape("loops with a profile", |w, n| {
        w.first_edge = Some(1.0);
        nest(w, n / 6, true, 0)
    }),
    Shape("exits from a deep nest", deep_exits),
    Shape("nested conditions", nested_conditions),
    Shape("arguments of one parameter", one_parameter),
    Shape("parameters of one block", |w, n| dispatch(w, n / 2, 1)),
    Shape("interpreter", |w, n| dispatch(w, 24, n / 3)),
    Shape("parameters times edges", |w, n| {
        dispatch(w, n.isqrt(), n.isqrt())
    }),
    Shape("40 variables", variables),
    Shape("chain of parameters", parameter_chain),
    Shape("live across branches", |w, n| {
        across(w, n / 5, |w| w.diamond(|_| {}))
    }),
    Shape("live across calls", |w, n| {
        across(w, n / 3, |w| w.call(&[]))
    }),
    Shape("live across loops", |w, n| {
        across(w, n / 7, |w| nest(w, 1, false, 0))
    }),
    Shape("live across throwing calls", |w, n| {
        across(w, n / 4, throwing_call)
    }),
    Shape("live across a switch", switch),
    Shape("labels across branches", |w, n| {
        w.labelled = true;
        across(w, n / 5, |w| w.diamond(|_| {}))
    }),
    Shape("calls with all registers live", calls_under_pressure),
    Shape("merges with all registers live", merges_under_pressure),
    Shape("irreducible ladder", irreducible_ladder),
    Shape("unreachable blocks", unreachable),
    Shape("results of one call", many_results),
    Shape("inputs of one instruction", many_inputs),
    Shape("repeats of one def", repeated_defs),
];

impl Shape {
    pub fn problem(&self, target: Target, insts: usize) -> Problem {
        let mut writer = Writer::new(target);
        self.1(&mut writer, insts);
        writer.finish()
    }
}

/// The size of the input: its blocks, instructions, operands and branch arguments.
pub fn elements(f: &Problem) -> usize {
    let operands = |inst| f.inst_operands(Inst::new(inst)).len();
    let succs = (0..f.num_blocks()).flat_map(|block| f.block_succs(Block::new(block)));
    f.num_blocks()
        + f.num_insts()
        + (0..f.num_insts()).map(operands).sum::<usize>()
        + succs.map(|&succ| f.block_params(succ).len()).sum::<usize>()
}

fn straight_line(w: &mut Writer, n: usize) {
    let mut values = w.define(40);
    for at in 0..n {
        values[at % 40] = w.op(&[values[at % 40], values[at * 7 % 40]]);
    }
}

fn moving_argument(w: &mut Writer, n: usize) {
    let regs = w.target.argument_regs();
    for at in 0..n {
        w.call(&[Operand::reg_fixed_use(w.condition, regs[at % 4])]);
    }
}

fn distinct_clobbers(w: &mut Writer, n: usize) {
    for at in 0..n {
        let inst = w.builder.inst("op", &[Operand::reg_use(w.condition)]);
        let regs = (0..20).filter(|bit| at >> bit & 1 != 0);
        w.builder.clobber(
            inst,
            regs.map(|bit| PReg::new(bit, RegClass::Int)).collect(),
        );
    }
}

/// Each loop has a counter, which is live through all those inside it.
fn nest(w: &mut Writer, depth: usize, tested_at_top: bool, used_inside: usize) {
    let outside = w.define(used_inside);
    let mut loops = Vec::new();
    for _ in 0..depth {
        let (start, (header, counter)) = (w.op(&[]), w.block(1));
        w.enter(header, &[start]);
        loops.push((header, counter, tested_at_top.then(|| w.fork())));
    }
    w.read(&outside);
    for (header, counter, exit) in loops.into_iter().rev() {
        let next = w.op(&counter);
        let exit = exit.unwrap_or_else(|| w.fork());
        w.builder.jump(header, &[next]);
        w.builder.start(exit);
    }
}

/// The innermost loop can continue any loop around it.
fn deep_exits(w: &mut Writer, n: usize) {
    let headers: Vec<_> = (0..n / 4).map(|_| w.block(1)).collect();
    for (header, _) in &headers {
        w.enter(*header, &[w.condition]);
    }
    for (header, counter) in headers.iter().rev() {
        let next = w.op(counter);
        w.maybe_jump(*header, &[next]);
    }
}

/// Each level keeps a value over all those inside it, and calls in its other arm.
fn nested_conditions(w: &mut Writer, n: usize) {
    let levels: Vec<_> = (0..n / 6).map(|_| (w.op(&[]), w.fork())).collect();
    for (value, otherwise) in levels.into_iter().rev() {
        let merge = w.builder.block();
        w.builder.jump(merge, &[]);
        w.builder.start(otherwise);
        w.call(&[]);
        w.enter(merge, &[]);
        w.read(&[value]);
    }
}

fn one_parameter(w: &mut Writer, n: usize) {
    let (merge, param) = w.block(1);
    for _ in 0..n / 3 {
        let value = w.op(&[]);
        w.maybe_jump(merge, &[value]);
    }
    w.enter(merge, &[w.condition]);
    w.read(&param);
}

/// A loop round a switch, each of whose cases changes one parameter and rotates them all.
fn dispatch(w: &mut Writer, params: usize, cases: usize) {
    let (first, (header, params)) = (w.define(params), w.block(params));
    w.enter(header, &first);
    let arms = w.fan(cases + 1);
    for (case, &arm) in arms[..cases].iter().enumerate() {
        w.builder.start(arm);
        let mut args = params.clone();
        args.rotate_left(1);
        let padding = if cases == params.len() { cases } else { 2 };
        for _ in 0..padding {
            args[case % params.len()] = w.op(&[args[case % params.len()]]);
        }
        w.builder.jump(header, &args);
    }
    w.builder.start(arms[cases]);
    w.read(&params);
}

/// More variables than registers, as parameters of one merge after another.
fn variables(w: &mut Writer, n: usize) {
    let mut variables = w.define(40);
    for at in 0..n / 4 {
        let (merge, params) = w.block(if at % 8 == 0 { 40 } else { 1 });
        let changed = if params.len() == 1 {
            at % 40..at % 40 + 1
        } else {
            0..40
        };
        w.maybe_jump(merge, &variables[changed.clone()]);
        variables[at % 40] = w.op(&[variables[at * 7 % 40]]);
        w.enter(merge, &variables[changed.clone()]);
        variables[changed].copy_from_slice(&params);
    }
    w.read(&variables);
}

fn parameter_chain(w: &mut Writer, n: usize) {
    let mut value = vec![w.condition];
    for _ in 0..n / 2 {
        let (block, param) = w.block(1);
        w.enter(block, &value);
        w.read(&param);
        value = param;
    }
}

/// `count` values that are live across `count` copies of `piece`.
fn across(w: &mut Writer, count: usize, piece: fn(&mut Writer)) {
    let values = w.define(count);
    (0..count).for_each(|_| piece(w));
    w.read(&values);
}

fn throwing_call(w: &mut Writer) {
    let (normal, handler) = (w.builder.block(), w.builder.block());
    let context = Operand::new(w.condition, Any, OperandKind::Use, OperandPos::Late);
    let call = w
        .builder
        .branch("try_call", &[context], &[(normal, &[]), (handler, &[])]);
    w.builder
        .clobber(call, PRegSet::from(&w.target.machine_env()));
    w.builder.start(handler);
    w.builder.ret(&[]);
    w.builder.start(normal);
}

fn switch(w: &mut Writer, n: usize) {
    let (values, merge) = (w.define(n / 4), w.builder.block());
    for (arm, &value) in w.fan(n / 4).into_iter().zip(&values) {
        w.builder.start(arm);
        w.read(&[value]);
        w.builder.jump(merge, &[]);
    }
    w.builder.start(merge);
    w.read(&values);
}

/// A loop that keeps every register busy, with calls on its side paths.
fn calls_under_pressure(w: &mut Writer, n: usize) {
    let (values, header) = (w.fill_registers(), w.builder.block());
    w.enter(header, &[]);
    for &value in values.iter().cycle().take(n / 5) {
        w.diamond(|w| w.call(&[]));
        w.read(&[value]);
    }
    w.maybe_jump(header, &[]);
}

/// The register file is full at every block boundary, and never twice the same.
fn merges_under_pressure(w: &mut Writer, n: usize) {
    let mut values = w.fill_registers();
    for at in (0..values.len()).cycle().take(n / 4) {
        w.diamond(|_| {});
        values[at] = w.op_in(values[at].class(), &[values[at]]);
    }
    w.read(&values);
}

/// Each rung leads to the next and to the one before, and the ladder is entered at both ends.
fn irreducible_ladder(w: &mut Writer, n: usize) {
    let values = w.define(n / 6);
    let rungs: Vec<Block> = (0..n / 6).map(|_| w.builder.block()).collect();
    w.maybe_jump(rungs[rungs.len() - 1], &[]);
    for (at, &rung) in rungs.iter().enumerate() {
        w.enter(rung, &[]);
        w.read(&[values[at]]);
        w.maybe_jump(rungs[at.saturating_sub(1)], &[]);
    }
}

fn unreachable(w: &mut Writer, n: usize) {
    let (merge, param) = w.block(1);
    for _ in 0..n / 3 {
        w.builder.jump(merge, &[w.condition]);
        let dead = w.builder.block();
        w.builder.start(dead);
        w.op(&[w.condition]);
        w.call(&[Operand::any_use(w.condition)]);
    }
    w.enter(merge, &[w.condition]);
    w.read(&param);
}

/// As many operands as one instruction may have, or a sixteenth of the function.
fn width(n: usize) -> usize {
    (n / 16).min(60_000)
}

fn many_results(w: &mut Writer, n: usize) {
    for _ in 0..n / width(n) {
        let results: Vec<VReg> = (0..width(n))
            .map(|_| w.builder.value(RegClass::Int))
            .collect();
        w.call(
            &results
                .iter()
                .copied()
                .map(Operand::any_def)
                .collect::<Vec<_>>(),
        );
        w.read(&results);
    }
}

/// Many uses of a few values, so tight that the first choice of registers fails.
fn many_inputs(w: &mut Writer, n: usize) {
    for _ in 0..n / width(n) {
        let mut operands: Vec<_> = w
            .define(width(n))
            .into_iter()
            .map(Operand::any_use)
            .collect();
        let few = w.define(3);
        for (at, operand) in operands.iter_mut().enumerate().step_by(2) {
            *operand = Operand::reg_use(few[at % 3]);
        }
        let limited = Operand::new(w.condition, Limit(1), OperandKind::Use, OperandPos::Early);
        operands.push(limited);
        w.builder.inst("op", &operands);
    }
}

/// Half the operands are inputs, and the others all define one value in the register of the first.
fn repeated_defs(w: &mut Writer, n: usize) {
    w.builder.allow_multiple_defs();
    for _ in 0..n / width(n) {
        let inputs = w.define(width(n) / 2);
        let mut operands: Vec<_> = inputs.iter().copied().map(Operand::any_use).collect();
        let result = w.builder.value(RegClass::Int);
        operands.resize(2 * inputs.len(), Operand::reg_reuse_def(result, 0));
        w.builder.inst("op", &operands);
        w.read(&inputs);
    }
}
