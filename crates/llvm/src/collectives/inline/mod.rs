//! Gives each call a copy of its callee, so that the later phases tell contexts apart.
//!
//! Recursive functions stay shared, and so do the largest if copying them would grow the program
//! past a fixed multiple. In the result every call is direct, exceptions and exits are edges, each
//! function has one exit block, and whatever outsiders may call is wrapped in a root.

mod plan;

use cranelift_entity::{EntityRef, SecondaryMap};

use self::plan::{Plan, targets};
use super::limits::Cuts;
use super::op::{Op, Relation};
use super::pointers::Pointers;
use super::program::*;

pub fn expand(mut program: Program, cuts: &mut Cuts) -> Program {
    let calls = || program.blocks.values().flat_map(BlockData::calls);
    let all_direct = calls().all(|call| program.function_at(call.callee).is_some());
    let pointers = if all_direct {
        Pointers::default()
    } else {
        Pointers::solve(&mut program, cuts)
    };
    let plan = Plan::new(&program, &pointers, cuts);
    let mut copier = Copier {
        new: Program {
            functions: program
                .functions
                .values()
                .map(|_| FunctionData::default())
                .collect(),
            objects: program.objects.clone(),
            sites: std::mem::take(&mut program.sites),
            sources: std::mem::take(&mut program.sources),
            uses_openmp: program.uses_openmp,
            ..Program::default()
        },
        old: &program,
        pointers: &pointers,
        plan: &plan,
        pending: Vec::new(),
        vars: SecondaryMap::new(),
        copies: 0,
        teams: 0,
    };
    for function in program.functions.keys() {
        if plan.is_reached[function] && !plan.is_copied[function] {
            copier.shared(function);
        }
    }
    for &function in &plan.roots {
        copier.root(function);
    }
    copier.new
}

/// Where control may go from the code being copied, other than on.
#[derive(Clone, Copy)]
struct Context {
    function: Function,
    /// The function being copied.
    source: Function,
    exit: Block,
    unwind: Option<Block>,
    /// The outcome of an exception that nothing catches.
    uncaught: i64,
    team: u32,
}

/// A copy of a function that is yet to be made.
struct Instance {
    callee: Function,
    args: Vec<Operand>,
    /// The block that jumps to the copy.
    from: Block,
    /// Takes the result.
    next: Block,
    context: Context,
}

struct Copier<'p> {
    old: &'p Program,
    pointers: &'p Pointers,
    plan: &'p Plan,
    new: Program,
    pending: Vec<Instance>,
    /// What each old variable is, in the copy with the given number.
    vars: SecondaryMap<Var, Option<(u32, Operand)>>,
    copies: u32,
    teams: u32,
}

impl Copier<'_> {
    fn shared(&mut self, function: Function) {
        self.function(
            function,
            function,
            THROWS,
            |copier, from, next, context, count| {
                let params: Vec<_> = (0..count).map(|_| copier.new.vars.push(())).collect();
                let args = params.iter().copied().map(Operand::Var).collect();
                copier.new.blocks[from].params = params;
                copier.pending.push(Instance {
                    callee: function,
                    args,
                    from,
                    next,
                    context,
                });
            },
        );
    }

    /// Wraps `callee` in a function that passes it what an outsider might.
    fn root(&mut self, callee: Function) {
        let root = self.new.functions.push(FunctionData {
            is_root: true,
            ..FunctionData::default()
        });
        let is_main = self.old.main == Some(callee);
        if is_main {
            self.new.main = Some(root);
        }
        let uncaught = if is_main { FAILS } else { THROWS };
        self.function(
            root,
            callee,
            uncaught,
            |copier, from, next, context, count| {
                let args = (0..count).map(|_| copier.outside_value(from)).collect();
                let place = Place {
                    file: "".into(),
                    line: -1,
                    folder: "".into(),
                };
                copier.invoke(callee, args, from, next, context, &place);
            },
        );
    }

    fn outside_value(&mut self, block: Block) -> Operand {
        let object = self
            .new
            .objects
            .push(ObjectData::untyped(Storage::Outside(0)));
        let value = self.compute(block, Op::Unknown, &[]);
        self.compute(block, Op::Pointing, &[value, Operand::Address(object, 0)])
    }

    /// Makes `function`. `start` gets its entry, the block that returns, and the number of
    /// parameters of `model`.
    fn function(
        &mut self,
        function: Function,
        model: Function,
        uncaught: i64,
        start: impl FnOnce(&mut Self, Block, Block, Context, usize),
    ) {
        let [entry, exit, next] = [(); 3].map(|()| self.new.add_block(function, model, 0));
        let [value, outcome, returned] = [(); 3].map(|()| self.new.vars.push(()));
        self.new.blocks[exit].params = vec![value, outcome];
        self.new.blocks[exit].end = End::Return(Operand::Var(value), Operand::Var(outcome));
        self.new.blocks[next].params = vec![returned];
        self.new.blocks[next].end =
            End::Jump(exit, vec![Operand::Var(returned), Operand::Int(RETURNS)]);

        let count = self.old.blocks[self.old.functions[model].entry()]
            .params
            .len();
        start(
            self,
            entry,
            next,
            Context {
                function,
                source: model,
                exit,
                unwind: None,
                uncaught,
                team: 0,
            },
            count,
        );
        while let Some(instance) = self.pending.pop() {
            self.copy(&instance);
        }
        self.new.functions[function].blocks = entry.index()..self.new.blocks.len();
    }

    fn add_block(&mut self, context: Context) -> Block {
        self.new
            .add_block(context.function, context.source, context.team)
    }

    fn compute(&mut self, block: Block, op: Op, args: &[Operand]) -> Operand {
        let to = self.new.vars.push(());
        self.new.blocks[block].insts.push(Inst::Compute {
            to,
            op,
            bits: 0,
            args: args.into(),
            place: None,
        });
        Operand::Var(to)
    }

    fn operand(&mut self, operand: Operand) -> Operand {
        let Operand::Var(var) = operand else {
            return operand;
        };
        match self.vars[var] {
            Some((copy, known)) if copy == self.copies => known,
            _ => {
                self.vars[var]
                    .insert((self.copies, Operand::Var(self.new.vars.push(()))))
                    .1
            }
        }
    }

    fn var(&mut self, var: Var) -> Var {
        match self.operand(Operand::Var(var)) {
            Operand::Var(var) => var,
            _ => unreachable!("only a function's parameters become constants"),
        }
    }

    fn operands<C: FromIterator<Operand>>(&mut self, operands: &[Operand]) -> C {
        operands
            .iter()
            .map(|&operand| self.operand(operand))
            .collect()
    }

    fn extent(&mut self, extent: Extent) -> Extent {
        match extent {
            Extent::Bytes(count) => Extent::Bytes(self.operand(count)),
            Extent::Elements(count, datatype) => {
                Extent::Elements(self.operand(count), self.operand(datatype))
            }
            Extent::Pointee => Extent::Pointee,
        }
    }

    fn copy(
        &mut self,
        &Instance {
            callee,
            ref args,
            from,
            next,
            context,
        }: &Instance,
    ) {
        self.copies += 1;
        let context = Context {
            source: callee,
            ..context
        };
        let (old, base) = (self.old, self.new.blocks.len());
        let data = &old.functions[callee];
        let moved = |block: Block| Block::new(base + block.index() - data.blocks.start);
        for _ in data.blocks() {
            self.add_block(context);
        }
        self.new.blocks[from].end = End::Jump(moved(data.entry()), Vec::new());
        for (index, &param) in old.blocks[data.entry()].params.iter().enumerate() {
            self.vars[param] = Some((
                self.copies,
                args.get(index).copied().unwrap_or(Operand::Int(0)),
            ));
        }

        for source in data.blocks() {
            let mut block = moved(source);
            if source != data.entry() {
                self.new.blocks[block].params = old.blocks[source]
                    .params
                    .iter()
                    .map(|&p| self.var(p))
                    .collect();
            }
            for inst in &old.blocks[source].insts {
                if let Inst::Call(call) = inst {
                    let unwind = call.unwind.map(moved).or(context.unwind);
                    block = self.call(call, block, Context { unwind, ..context });
                } else {
                    let inst = self.inst(inst);
                    self.new.blocks[block].insts.push(inst);
                }
            }
            self.new.blocks[block].end = match old.blocks[source].end {
                End::Jump(to, ref args) => End::Jump(moved(to), self.operands(args)),
                End::Switch(ref switch) => End::Switch(Box::new(Switch {
                    value: self.operand(switch.value),
                    cases: switch
                        .cases
                        .iter()
                        .map(|&(label, to)| (label, moved(to)))
                        .collect(),
                    default: moved(switch.default),
                    place: switch.place.clone(),
                })),
                End::Return(value, _) => End::Jump(next, vec![self.operand(value)]),
                End::Throw => context.leave(THROWS),
                End::Exit(status) => {
                    let fails = self.operand(status) != Operand::Int(0);
                    context.leave(if fails { FAILS } else { EXITS })
                }
                End::Unreachable => End::Unreachable,
            };
        }
    }

    fn inst(&mut self, inst: &Inst) -> Inst {
        let mut inst = inst.clone();
        match &mut inst {
            Inst::Compute { to, args, .. } => (*to, *args) = (self.var(*to), self.operands(args)),
            Inst::Offset {
                to, base, indices, ..
            } => {
                (*to, *base, *indices) =
                    (self.var(*to), self.operand(*base), self.operands(indices));
            }
            Inst::Allocate { to, object } => {
                (*to, *object) = (
                    self.var(*to),
                    self.new.objects.push(self.old.objects[*object].clone()),
                );
            }
            Inst::Load {
                to,
                address,
                extent,
                ..
            } => {
                (*to, *address, *extent) =
                    (self.var(*to), self.operand(*address), self.extent(*extent));
            }
            Inst::Store {
                address: a,
                value: b,
                extent,
                ..
            }
            | Inst::Copy {
                target: a,
                source: b,
                extent,
            } => {
                (*a, *b, *extent) = (self.operand(*a), self.operand(*b), self.extent(*extent));
            }
            Inst::Collective {
                comm,
                colour,
                output,
                ..
            } => {
                (*comm, *colour, *output) = (
                    self.operand(*comm),
                    self.operand(*colour),
                    self.var(*output),
                );
            }
            Inst::Call(_) => unreachable!("calls split their block"),
        }
        inst
    }

    /// Ends `block` with the call, and returns the block that follows it. A call through a pointer
    /// becomes a choice among direct calls.
    fn call(&mut self, call: &Call, mut block: Block, mut context: Context) -> Block {
        let next = self.add_block(context);
        self.new.blocks[next].params = vec![self.var(call.result)];
        let (pointer, args): (_, Vec<_>) = (self.operand(call.callee), self.operands(&call.args));
        if call.forks {
            self.teams += 1;
            context.team = self.teams;
        }
        let mut targets = targets(self.old, self.pointers, call);
        let Some((last, _)) = targets.pop() else {
            let result = self.compute(block, Op::Unknown, &args);
            self.new.blocks[block].end = End::Jump(next, vec![result]);
            return next;
        };
        for (callee, address) in targets {
            let (chosen, other) = (self.add_block(context), self.add_block(context));
            let test = self.compute(block, Op::Compare(Relation::Equal), &[pointer, address]);
            self.new.blocks[block].end = End::branch(test, chosen, other, call.place.clone());
            self.invoke(callee, args.clone(), chosen, next, context, &call.place);
            block = other;
        }
        let from = self.add_block(context);
        self.new.blocks[block].end = End::Jump(from, Vec::new());
        let args = if call.forks {
            self.thread_arguments(from, args)
        } else {
            args
        };
        self.invoke(last, args, from, next, context, &call.place);
        next
    }

    /// A forked function takes its first two arguments, the thread's numbers, by address.
    fn thread_arguments(&mut self, block: Block, mut args: Vec<Operand>) -> Vec<Operand> {
        for arg in args.iter_mut().take(2) {
            let to = self.new.vars.push(());
            let object = self.new.objects.push(ObjectData::untyped(Storage::Stack));
            let (address, extent) = (Operand::Var(to), Extent::Bytes(Operand::Int(4)));
            let store = Inst::Store {
                address,
                extent,
                value: *arg,
                write: Write::Plain,
            };
            self.new.blocks[block]
                .insts
                .extend([Inst::Allocate { to, object }, store]);
            *arg = address;
        }
        args
    }

    fn invoke(
        &mut self,
        callee: Function,
        args: Vec<Operand>,
        from: Block,
        next: Block,
        context: Context,
        place: &Place,
    ) {
        let Some(object) = self.plan.address[callee].filter(|_| !self.plan.is_copied[callee])
        else {
            self.pending.push(Instance {
                callee,
                args,
                from,
                next,
                context,
            });
            return;
        };
        let (result, outcome) = (self.new.vars.push(()), self.new.vars.push(()));
        let (address, place) = (Operand::Address(object, 0), place.clone());
        let call = Call {
            callee: address,
            args,
            result,
            outcome,
            unwind: None,
            forks: false,
            place: place.clone(),
        };
        self.new.blocks[from].insts.push(Inst::Call(Box::new(call)));

        let (throws, exits) = (self.plan.may_throw[callee], self.plan.may_exit[callee]);
        let mut arm = |end| {
            let block = self.add_block(context);
            self.new.blocks[block].end = end;
            block
        };
        let default = arm(End::Jump(next, vec![Operand::Var(result)]));
        let ways = [(THROWS, throws), (EXITS, exits), (FAILS, exits)]
            .into_iter()
            .filter(|way| way.1);
        let cases: Vec<_> = ways
            .map(|(outcome, _)| (outcome, arm(context.leave(outcome))))
            .collect();
        self.new.blocks[from].end = match cases.is_empty() {
            true => End::Jump(default, Vec::new()),
            false => End::Switch(Box::new(Switch {
                value: Operand::Var(outcome),
                cases,
                default,
                place,
            })),
        };
    }
}

impl Context {
    fn leave(self, outcome: i64) -> End {
        let outcome = match (outcome, self.unwind) {
            (THROWS, Some(pad)) => return End::Jump(pad, Vec::new()),
            (THROWS, None) => self.uncaught,
            _ => outcome,
        };
        End::Jump(self.exit, vec![Operand::Int(0), Operand::Int(outcome)])
    }
}
