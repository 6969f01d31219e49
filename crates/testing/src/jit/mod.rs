//! Random functions with mutable variables, built through `tracera::jit` for any target.
//!
//! One random path through a function says what each instruction should see. A model of the machine
//! then takes that path through the compiled steps.

mod machine;

use super::{caught, dice::Dice, judge};
use tracera::Allocator;
use tracera::jit::{Block, Builder, Operand, Type, Variable};
use tracera::regalloc2::{PReg, PRegSet};
use tracera::target::Target;

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Constant(u64),
    Copy,
    Plain,
    Call,
    /// To these blocks.
    Jump(usize),
    Branch(Vec<usize>),
    Return,
}

/// An instruction. In a plain one or a branch, the reads are the first operands.
#[derive(Clone, Debug)]
struct Op {
    kind: Kind,
    reads: Vec<Variable>,
    writes: Vec<Variable>,
    state: Vec<Variable>,
    clobbers: Vec<PReg>,
    is_safepoint: bool,
    /// Whether its result reuses its first input.
    is_tied: bool,
    /// For a call that may throw: the block that catches, and the payload.
    handler: Option<(usize, Vec<Variable>)>,
}

struct Program {
    target: Target,
    arguments: Vec<Variable>,
    ops: Vec<Op>,
    /// Each block's first op.
    starts: Vec<usize>,
}

struct Maker<'a, 'b> {
    dice: &'a mut Dice<'b>,
    builder: Builder<usize>,
    program: Program,
    variables: Vec<Variable>,
    blocks: Vec<Block>,
    has_weights: bool,
}

/// Builds, compiles and runs one function. Returns how many instructions ran.
pub fn judge(dice: &mut Dice) -> Result<usize, String> {
    judge_with(dice, None)
}

/// The same with a phase broken, which allows a second try.
pub fn judge_with(dice: &mut Dice, broken: Option<tracera::Phase>) -> Result<usize, String> {
    let options = judge::options(dice);
    let (program, builder) = make(dice);
    caught(|| {
        let function = builder.finish().map_err(|error| error.to_string())?;
        let mut allocator = Allocator::new(options.clone());
        allocator.break_phase(broken);
        let code = function.compile(&mut allocator);
        if broken.is_none() {
            judge::expect_first_try(&allocator);
        }
        let runs = |code| (0..3).map(|_| machine::run(dice, &program, &code)).sum();
        let result = code.map_err(|error| error.to_string()).and_then(runs);
        result.map_err(|why| format!("{why}\n; options: {options}\n{}", function.to_lir()))
    })
}

fn make(dice: &mut Dice) -> (Program, Builder<usize>) {
    use Type::*;
    let target = dice.pick(Target::ALL);
    let mut builder = Builder::new(target);
    builder.stack_space(dice.pick(&[0, 0, 8, 40]));
    let types: &[Type] = dice.pick(&[
        &[I64, Ref, F64][..],
        &[Ref],
        &[I8, I16, I32, I64, Ref, F32, F64, V128],
    ]);
    let count = 1 + dice.small(70);
    let variables: Vec<_> = (0..count)
        .map(|_| builder.variable(dice.pick(types)))
        .collect();
    let mut blocks = vec![Block::new(0)];
    blocks.extend((0..1 + dice.small(16)).map(|_| builder.block()));
    let mut maker = Maker {
        has_weights: dice.one_in(2),
        program: Program {
            target,
            arguments: Vec::new(),
            ops: Vec::new(),
            starts: vec![0; blocks.len()],
        },
        dice,
        builder,
        variables,
        blocks,
    };
    maker.entry();
    let mut order: Vec<usize> = (1..maker.blocks.len()).collect();
    maker.dice.shuffle(&mut order);
    order.into_iter().for_each(|block| maker.block(block));
    (maker.program, maker.builder)
}

impl Maker<'_, '_> {
    /// Sets every variable.
    fn entry(&mut self) {
        self.program.arguments = self.passable(24);
        self.program
            .arguments
            .sort_by_key(|variable| variable.to_string());
        self.program.arguments.dedup();
        self.builder.arguments(&self.program.arguments);
        for variable in self.variables.clone() {
            if !self.program.arguments.contains(&variable) {
                self.set(variable);
            }
        }
        self.end(0);
    }

    fn set(&mut self, variable: Variable) {
        if variable.ty() != Type::V128 && self.dice.one_in(2) {
            let bits = self.dice.below(4) as u64;
            self.builder.unmoving_constant(variable, bits);
            self.note(Kind::Constant(bits), vec![], vec![variable]);
        } else {
            self.builder
                .inst(self.program.ops.len(), &[variable.write()]);
            self.note(Kind::Plain, vec![], vec![variable]);
        }
    }

    fn block(&mut self, block: usize) {
        self.program.starts[block] = self.program.ops.len();
        self.builder.start(self.blocks[block]);
        if self.dice.one_in(6) {
            self.builder.cold(self.blocks[block]);
        }
        for _ in 0..self.dice.small(12) {
            let to = self.dice.pick(&self.variables);
            match self.dice.below(8) {
                0 => self.set(to),
                1 => {
                    let alike = self.variables.iter().filter(|from| from.ty() == to.ty());
                    let from = *self.dice.pick_any(alike).unwrap();
                    self.builder.copy(to, from);
                    self.note(Kind::Copy, vec![from], vec![to]);
                }
                2 => self.add(Kind::Call),
                _ => self.add(Kind::Plain),
            }
        }
        self.end(block);
    }

    fn end(&mut self, block: usize) {
        let count = self.blocks.len();
        let mut target = || match self.dice.one_in(4) || block + 1 == count {
            true => 1 + self.dice.below(count - 1),
            false => block + 1 + self.dice.small(count - block - 1),
        };
        let targets = [(); 4].map(|()| target());
        match self.dice.below(8) {
            _ if block + 1 == count && !self.dice.one_in(8) => self.ret(),
            0 => self.ret(),
            1 | 2 => {
                self.builder.jump(self.blocks[targets[0]]);
                self.note(Kind::Jump(targets[0]), vec![], vec![]);
            }
            3 => {
                let count = self.dice.below(5);
                self.add(Kind::Branch(targets[..count].into()));
            }
            _ => self.add(Kind::Branch(targets[..2].into())),
        }
    }

    fn ret(&mut self) {
        let mut results = self.results();
        results.retain(|&result| !self.must_be_extended(result));
        self.builder.ret(self.program.ops.len(), &results);
        self.note(Kind::Return, results, vec![]);
    }

    /// Adds a plain instruction, a call or a branch.
    fn add(&mut self, kind: Kind) {
        let number = self.program.ops.len();
        let (reads, writes) = match kind {
            Kind::Call => {
                let mut arguments = self.passable(30);
                arguments.retain(|&argument| !self.must_be_extended(argument));
                (arguments, self.results())
            }
            _ => (self.some(3), self.some(2)),
        };
        // Under stress a class has three registers, and a clobber or a collector makes inputs last.
        let count = reads.len() + writes.len();
        let is_safepoint = self.dice.one_in(3) && (kind == Kind::Call || count <= 3);
        let (operands, is_tied) = self.operands(&reads, &writes, is_safepoint);
        let state = if self.dice.one_in(3) {
            self.some(20)
        } else {
            vec![]
        };
        let registers = PRegSet::from(&self.program.target.machine_env());
        let clobber = self
            .dice
            .pick_any(registers)
            .filter(|_| kind == Kind::Plain && count <= 2 && self.dice.one_in(4));
        let handler = (kind == Kind::Call && self.dice.one_in(3))
            .then(|| (1 + self.dice.below(self.blocks.len() - 1), self.results()));
        let details = match &kind {
            Kind::Call => self.builder.call(number, &[], &reads, &writes),
            Kind::Branch(targets) => {
                let blocks: Vec<_> = targets.iter().map(|&to| self.blocks[to]).collect();
                let weights: Vec<_> = targets
                    .iter()
                    .map(|_| self.dice.pick(&[1.0, 0.0, 9.0, 1e4]))
                    .collect();
                let details = self.builder.branch(number, &operands, &blocks);
                if self.has_weights && !self.dice.one_in(4) {
                    details.weights(&weights)
                } else {
                    details
                }
            }
            _ => self.builder.inst(number, &operands),
        };
        let details = details.state(state.iter().copied()).clobbers(clobber);
        let details = match (is_safepoint, &kind) {
            (true, Kind::Call) => details,
            (true, _) => details.safepoint(),
            (false, _) => details.no_safepoint(),
        };
        if let Some((block, payload)) = &handler {
            details.catch(self.blocks[*block], payload);
        }
        let clobbers = clobber.into_iter().collect();
        self.program.ops.push(Op {
            is_tied: is_tied && kind != Kind::Call,
            handler,
            kind,
            reads,
            writes,
            state,
            clobbers,
            is_safepoint,
        });
    }

    /// Under stress a class has three registers, so at most one operand lasts throughout.
    fn operands(
        &mut self,
        reads: &[Variable],
        writes: &[Variable],
        is_safepoint: bool,
    ) -> (Vec<Operand>, bool) {
        let mut operands: Vec<_> = reads.iter().map(|variable| variable.read()).collect();
        operands.extend(writes.iter().map(|variable| variable.write()));
        for operand in &mut operands {
            if self.dice.one_in(4) {
                *operand = operand.anywhere();
            } else if self.dice.one_in(4) {
                *operand = operand.or_immediate(|bits| bits < 2);
            }
        }
        match (reads, writes) {
            ([from, ..], [to])
                if from.ty() == to.ty()
                    && !(is_safepoint && to.ty() == Type::Ref)
                    && self.dice.one_in(2) =>
            {
                let result = &mut operands[reads.len()];
                *result = result.reusing(0);
                if to.ty() == Type::I64 && reads.len() == 1 && self.dice.one_in(2) {
                    *result = result.fixed(self.program.target.argument_regs()[0]);
                }
                return (operands, true);
            }
            ([_], [_]) if self.dice.one_in(2) => {
                let index = self.dice.below(2);
                operands[index] = operands[index].throughout();
            }
            _ => {}
        }
        (operands, false)
    }

    /// Up to `most` variables, all different.
    fn some(&mut self, most: usize) -> Vec<Variable> {
        let mut all = self.variables.clone();
        self.dice.shuffle(&mut all);
        all.truncate(self.dice.below(most + 1));
        all
    }

    fn must_be_extended(&self, variable: Variable) -> bool {
        matches!(variable.ty(), Type::I8 | Type::I16)
            && matches!(
                self.program.target,
                Target::Aarch64Apple | Target::X86_64SystemV
            )
    }

    fn passable(&mut self, most: usize) -> Vec<Variable> {
        let is_windows = self.program.target == Target::X86_64Windows;
        let all = (0..self.dice.small(most)).map(|_| self.dice.pick(&self.variables));
        all.filter(|variable| !is_windows || variable.ty() != Type::V128)
            .collect()
    }

    fn results(&mut self) -> Vec<Variable> {
        self.some(if self.program.target == Target::X86_64Windows {
            1
        } else {
            2
        })
    }

    fn note(&mut self, kind: Kind, reads: Vec<Variable>, writes: Vec<Variable>) {
        self.program.ops.push(Op {
            kind,
            reads,
            writes,
            state: vec![],
            clobbers: vec![],
            is_safepoint: false,
            is_tied: false,
            handler: None,
        });
    }
}
