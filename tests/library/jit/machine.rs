//! Runs compiled steps on numbers, for any target.

use super::Named;
use std::collections::HashMap;
use tracera::Allocator;
use tracera::jit::{Instruction, Move, Place, Step};
use tracera::regalloc2::PRegSet;
use tracera::target::Target;

/// How far the collector moves every object.
pub const MOVED: i64 = 1000;
const JUNK: i64 = -777;

struct Machine(HashMap<Place, i64>);

impl Machine {
    fn get(&self, place: Place) -> i64 {
        match place {
            Place::Constant(bits) => bits as i64,
            _ => self.0.get(&place).copied().unwrap_or(JUNK),
        }
    }

    fn copy(&mut self, copy: Move) {
        self.0.insert(copy.to, self.get(copy.from));
    }

    fn collect(&mut self, inst: &Instruction<&str>) {
        let offsets = inst
            .derived
            .iter()
            .map(|it| self.get(it.place) - self.get(it.base));
        let offsets: Vec<_> = offsets.collect();
        for &root in inst.references {
            self.0.insert(root, self.get(root) + MOVED);
        }
        for (derived, offset) in inst.derived.iter().zip(offsets) {
            self.0
                .insert(derived.place, self.get(derived.base) + offset);
        }
    }
}

/// Runs what `build` makes, with `arguments` in registers, and returns what its `see`s and exits saw.
/// It fails unless the callee-saved registers come back.
pub fn run(target: Target, arguments: &[i64], build: impl FnOnce(&mut Named)) -> Vec<i64> {
    let mut f = Named::new(target);
    build(&mut f);
    let function = f.finish().unwrap();
    let code = function.compile(&mut Allocator::default()).unwrap();
    let own = |regs: PRegSet| {
        regs.into_iter()
            .map(|reg| (Place::Reg(reg), 9000 + reg.index() as i64))
    };
    let given = target
        .argument_regs()
        .iter()
        .zip(arguments)
        .map(|(&reg, &it)| (Place::Reg(reg), it));
    let mut m = Machine(own(target.callee_saved()).chain(given).collect());
    let named = |name| Place::Reg(target.reg(name).unwrap());
    let mut seen = Vec::new();
    for step in code.frame().saves().map(Step::Move).chain(code.steps()) {
        let inst = match step {
            Step::Inst(inst) => inst,
            Step::Move(copy) => {
                m.copy(copy);
                continue;
            }
            Step::Label(_) => continue,
            Step::Jump(_) => panic!("the code is not straight"),
        };
        if *inst.op == "call" {
            m.0.retain(|place, _| !matches!(place, Place::Reg(reg) if !target.callee_saved().contains(*reg)));
        }
        m.collect(&inst);
        match (*inst.op, inst.places) {
            ("call", _) => {}
            ("neg", &[to, _]) => _ = m.0.insert(to, -m.get(to)),
            ("add", &[to, a, b]) => _ = m.0.insert(to, m.get(a) + m.get(b)),
            ("idiv", &[divisor, ..]) => {
                let dividend = m.get(named("rax"));
                m.0.insert(named("rdx"), dividend >> 63);
                let divisor = m.get(divisor);
                m.0.extend([
                    (named("rax"), dividend / divisor),
                    (named("rdx"), dividend % divisor),
                ]);
            }
            ("wreck r15", _) => _ = m.0.insert(named("r15"), JUNK),
            ("see", places) => seen.extend(places.iter().map(|&place| m.get(place))),
            ("exit", places) => {
                code.frame().restores().for_each(|restore| m.copy(restore));
                assert!(own(target.callee_saved()).all(|(reg, value)| m.get(reg) == value));
                seen.extend(places.iter().map(|&place| m.get(place)));
                return seen;
            }
            _ => panic!("{inst:?} is unknown"),
        }
    }
    panic!("the code runs off its end")
}
