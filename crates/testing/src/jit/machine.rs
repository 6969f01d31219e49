//! A machine that runs compiled steps on symbols, and is as unkind as its convention allows.

use super::{Dice, Kind, Op, Program};
use std::collections::{BTreeMap, HashMap};
use tracera::jit::{Code, Instruction, Move, Place, Step, Type, Variable};
use tracera::regalloc2::{PReg, PRegSet, RegClass};
use tracera::target::Target;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Datum {
    Constant(u64),
    /// A serial number and a type. A reference also has the collections that its address has seen.
    Value(usize, Type, usize),
    /// So many bytes of what the caller left in this register.
    Callers(PReg, u32),
}

fn width(ty: Type) -> u32 {
    match ty {
        Type::I8 => 1,
        Type::I16 => 2,
        Type::I32 | Type::F32 => 4,
        Type::V128 => 16,
        _ => 8,
    }
}

fn is_float(variable: &Variable) -> bool {
    matches!(variable.ty(), Type::F32 | Type::F64 | Type::V128)
}

impl Datum {
    fn fits(self, bytes: u32) -> bool {
        match self {
            Self::Constant(_) => true,
            Self::Value(_, ty, _) => width(ty) <= bytes,
            Self::Callers(_, own) => own <= bytes,
        }
    }
}

struct Machine<'a> {
    target: Target,
    code: &'a Code<'a, usize>,
    registers: HashMap<PReg, Datum>,
    /// By offset, with the bytes that were written.
    stack: BTreeMap<u32, (Datum, u32)>,
    /// What each variable should be, but for the collections.
    variables: HashMap<Variable, Datum>,
    serial: usize,
    collections: usize,
}

/// Takes one random path, and returns how many instructions ran.
pub(super) fn run(dice: &mut Dice, program: &Program, code: &Code<usize>) -> Result<usize, String> {
    let mut machine = Machine::entered(program, code)?;
    let steps: Vec<Step<usize>> = code.steps().collect();
    let label = |block| {
        let found = steps
            .iter()
            .position(|step| matches!(step, Step::Label(at) if *at == block));
        found.ok_or(format!("block{} is not emitted", block.index()))
    };
    let (mut next_op, mut next_step, mut count) = (0, 0, 0);
    for _ in 0..300 {
        let (number, op) = (next_op, &program.ops[next_op]);
        next_op += 1;
        match op.kind {
            Kind::Constant(bits) => {
                _ = machine
                    .variables
                    .insert(op.writes[0], Datum::Constant(bits))
            }
            Kind::Copy => {
                _ = machine
                    .variables
                    .insert(op.writes[0], machine.variables[&op.reads[0]])
            }
            Kind::Jump(to) => next_op = program.starts[to],
            _ => {
                let inst = loop {
                    next_step += 1;
                    match steps
                        .get(next_step - 1)
                        .ok_or("the code runs off its end")?
                    {
                        Step::Label(_) => {}
                        Step::Move(copy) => machine.copy(*copy)?,
                        Step::Jump(to) if label(*to)? == next_step => {
                            return Err("a needless jump".into());
                        }
                        Step::Jump(to) => next_step = label(*to)?,
                        Step::Inst(inst) if *inst.op == number => break inst,
                        Step::Inst(inst) => {
                            return Err(format!("op {} runs for op {number}", inst.op));
                        }
                    }
                };
                let mut op = op.clone();
                if let Some((handler, payload)) = op.handler.take().filter(|_| dice.one_in(2)) {
                    (op.writes, next_op) = (payload, program.starts[handler]);
                    next_step = label(inst.handler.ok_or("a call has lost its handler")?)?;
                }
                machine
                    .inst(&op, inst)
                    .map_err(|why| format!("op {number}: {why}"))?;
                count += 1;
                match &op.kind {
                    Kind::Branch(targets) if !targets.is_empty() => {
                        let choice = dice.below(targets.len());
                        next_op = program.starts[targets[choice]];
                        if inst.next != Some(inst.targets[choice]) {
                            next_step = label(inst.targets[choice])?;
                        }
                    }
                    Kind::Branch(_) | Kind::Return => break,
                    _ => {}
                }
            }
        }
    }
    Ok(count)
}

impl<'a> Machine<'a> {
    fn entered(program: &Program, code: &'a Code<'a, usize>) -> Result<Self, String> {
        let mut machine = Self {
            target: program.target,
            code,
            registers: HashMap::new(),
            stack: BTreeMap::new(),
            variables: HashMap::new(),
            serial: 0,
            collections: 0,
        };
        machine.registers.extend(machine.preserved());
        let places = machine.argument_places(&program.arguments, code.frame().size() + 16);
        for (&variable, place) in program.arguments.iter().zip(places) {
            machine.define(variable, place);
        }
        if code.frame().size() % 16 != 0 {
            return Err("the frame is not aligned".into());
        }
        code.frame()
            .saves()
            .try_for_each(|save| machine.copy(save))?;
        Ok(machine)
    }

    /// What the caller expects to find again.
    fn preserved(&self) -> Vec<(PReg, Datum)> {
        let names = match self.target {
            Target::X86_64SystemV => "rbx r12 r13 r14 r15",
            Target::X86_64Windows => {
                "rbx rsi rdi r12 r13 r14 r15 xmm6 xmm7 xmm8 xmm9 xmm10 xmm11 xmm12 xmm13 xmm14 xmm15"
            }
            _ => "x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 v8 v9 v10 v11 v12 v13 v14 v15",
        };
        let entry = |name: &str| {
            let reg = self.target.reg(name).unwrap();
            (
                reg,
                Datum::Callers(reg, if name.starts_with("xmm") { 16 } else { 8 }),
            )
        };
        names.split(' ').map(entry).collect()
    }

    fn argument_places(&self, variables: &[Variable], base: u32) -> Vec<Place> {
        let (target, mut offset) = (self.target, 0u32);
        let place = |(position, variable): (usize, &Variable)| {
            let registers = match is_float(variable) {
                true => target.float_argument_regs(),
                false => target.argument_regs(),
            };
            if target == Target::X86_64Windows {
                let slot = Place::Stack(base + 8 * position as u32);
                return registers.get(position).map_or(slot, |&reg| Place::Reg(reg));
            }
            let earlier = variables[..position]
                .iter()
                .filter(|other| is_float(other) == is_float(variable));
            registers.get(earlier.count()).map_or_else(
                || {
                    let least = if target == Target::Aarch64Apple { 1 } else { 8 };
                    let bytes = width(variable.ty()).max(least);
                    offset = offset.next_multiple_of(bytes) + bytes;
                    Place::Stack(base + offset - bytes)
                },
                |&reg| Place::Reg(reg),
            )
        };
        variables.iter().enumerate().map(place).collect()
    }

    fn result_places(&self, variables: &[Variable]) -> Vec<Place> {
        let place = |(position, variable): (usize, &Variable)| {
            let is_second = position == 1 && is_float(&variables[0]) == is_float(variable);
            Place::Reg(match (is_float(variable), self.target) {
                (true, _) => PReg::new(is_second.into(), RegClass::Float),
                (_, Target::X86_64SystemV) if is_second => self.target.reg("rdx").unwrap(),
                _ => PReg::new(is_second.into(), RegClass::Int),
            })
        };
        variables.iter().enumerate().map(place).collect()
    }

    fn get(&self, place: Place) -> Option<Datum> {
        match place {
            Place::Reg(reg) => self.registers.get(&reg).copied(),
            Place::Stack(offset) => self.stack.get(&offset).map(|entry| entry.0),
            Place::Constant(bits) => Some(Datum::Constant(bits)),
        }
    }

    fn put(&mut self, place: Place, datum: Option<Datum>, bytes: u32) {
        match place {
            Place::Reg(reg) => {
                self.registers.remove(&reg);
                self.registers.extend(datum.map(|datum| (reg, datum)));
            }
            Place::Stack(offset) => {
                self.stack
                    .retain(|&at, entry| at + entry.1 <= offset || offset + bytes <= at);
                self.stack
                    .extend(datum.map(|datum| (offset, (datum, bytes))));
            }
            Place::Constant(_) => panic!("a constant is written"),
        }
    }

    fn copy(&mut self, copy: Move) -> Result<(), String> {
        let bytes = u32::from(copy.bytes);
        let is_allowed = match (copy.from, copy.to) {
            (Place::Reg(from), Place::Reg(to)) => from.class() == to.class() && from != to,
            (Place::Constant(_), Place::Reg(_)) => true,
            (Place::Stack(at), Place::Reg(_)) => at % bytes == 0,
            (Place::Reg(_), Place::Stack(at)) => {
                at % bytes == 0 && at + bytes <= self.code.frame().space()
            }
            _ => false,
        };
        self.put(
            copy.to,
            self.get(copy.from).filter(|datum| datum.fits(bytes)),
            bytes,
        );
        is_allowed
            .then_some(())
            .ok_or(format!("{copy:?} cannot be emitted"))
    }

    fn define(&mut self, variable: Variable, place: Place) {
        self.serial += 1;
        let datum = Datum::Value(self.serial, variable.ty(), self.collections);
        self.variables.insert(variable, datum);
        self.put(place, Some(datum), width(variable.ty()));
    }

    fn expect(&self, wanted: Datum, place: Place) -> Result<(), String> {
        let wanted = match wanted {
            Datum::Value(serial, Type::Ref, _) => Datum::Value(serial, Type::Ref, self.collections),
            other => other,
        };
        match self.get(place) {
            Some(found) if found == wanted => Ok(()),
            found => Err(format!("{place:?} holds {found:?}, not {wanted:?}")),
        }
    }

    fn inst(&mut self, op: &Op, inst: &Instruction<usize>) -> Result<(), String> {
        let (reads, writes) = match op.kind {
            Kind::Call => (
                self.argument_places(&op.reads, 0),
                self.result_places(&op.writes),
            ),
            Kind::Return => (self.result_places(&op.reads), vec![]),
            _ => (
                inst.places[..op.reads.len()].into(),
                inst.places[op.reads.len()..].into(),
            ),
        };
        if (writes.len(), inst.state.len()) != (op.writes.len(), op.state.len()) {
            return Err("places are missing".into());
        }
        if op.is_tied && reads[0] != writes[0] {
            return Err("the result is not in its input's register".into());
        }
        // An emitter may overwrite the clobbers first, and an exit may restore first.
        if !op.is_tied {
            op.clobbers
                .iter()
                .for_each(|reg| _ = self.registers.remove(reg));
        }
        if matches!(&op.kind, Kind::Branch(targets) if targets.is_empty()) {
            let mut restores = self.code.frame().restores();
            if let Some(restore) = restores.find(|it| inst.places.contains(&it.to)) {
                return Err(format!("{restore:?} overwrites an operand"));
            }
        }
        if op.kind == Kind::Return {
            self.code
                .frame()
                .restores()
                .try_for_each(|restore| self.copy(restore))?;
            (self.preserved().into_iter())
                .try_for_each(|(reg, datum)| self.expect(datum, Place::Reg(reg)))?;
        }
        for (variable, &place) in op.reads.iter().zip(&reads) {
            self.expect(self.variables[variable], place)?;
        }
        if op.kind == Kind::Call {
            self.call(&reads);
        }
        op.clobbers
            .iter()
            .for_each(|reg| _ = self.registers.remove(reg));
        if op.is_safepoint {
            self.collect(inst.references)?;
            for (variable, &place) in op.reads.iter().zip(&reads) {
                let datum = self.variables[variable];
                let is_found = |&place: &Place| self.expect(datum, place).is_ok();
                let is_reported = match op.kind {
                    Kind::Call => inst.references.iter().any(is_found),
                    _ => is_found(&place),
                };
                if matches!(datum, Datum::Value(_, Type::Ref, _)) && !is_reported {
                    return Err(format!("the input {variable} is not reported"));
                }
            }
        }
        let state: Vec<Datum> = op
            .state
            .iter()
            .map(|variable| self.variables[variable])
            .collect();
        op.writes
            .iter()
            .zip(writes)
            .for_each(|(&variable, place)| self.define(variable, place));
        (state.into_iter().zip(inst.state))
            .try_for_each(|(datum, &place)| self.expect(datum, place))
    }

    /// Destroys all that a callee may.
    fn call(&mut self, arguments: &[Place]) {
        let kept: PRegSet = self.preserved().iter().map(|entry| entry.0).collect();
        let bytes = if self.target == Target::X86_64Windows {
            16
        } else {
            8
        };
        self.registers
            .retain(|&reg, datum| kept.contains(reg) && datum.fits(bytes));
        self.stack
            .retain(|&offset, _| !arguments.contains(&Place::Stack(offset)));
        if self.target == Target::X86_64Windows {
            self.put(Place::Stack(0), None, 32);
        }
    }

    fn collect(&mut self, references: &[Place]) -> Result<(), String> {
        for &place in references {
            match self.get(place) {
                Some(Datum::Value(serial, Type::Ref, seen)) if seen == self.collections => {
                    self.put(place, Some(Datum::Value(serial, Type::Ref, seen + 1)), 8);
                }
                Some(Datum::Constant(_)) if !matches!(place, Place::Constant(_)) => {}
                other => return Err(format!("the collector finds {other:?} in {place:?}")),
            }
        }
        self.collections += 1;
        Ok(())
    }
}
