//! Adds arguments, calls, handler edges, tail calls and returns to a draft, by their conventions.

use super::convention::{Arguments, Convention, Slot};
use super::draft::{Action, Callee, Draft, Home};
use super::variable::{Operand, Role, Type, Variable};
use alloc::{format, vec::Vec};
use regalloc2::{Block, PReg};

impl<I> Draft<I> {
    pub fn arguments(&mut self, own: &Convention, variables: &[Variable]) {
        if !self.insts.is_empty() {
            self.fail("the arguments must be taken once, before any other instruction".into());
        }
        let taken: Vec<_> = variables.iter().map(|&it| self.stand_in(it)).collect();
        let arguments = self.or_fail(own.place_arguments(&taken));
        self.incoming = arguments.bytes;
        let writes = arguments.in_registers.iter();
        self.push(
            Action::Arrive,
            &[],
            writes.map(|&(to, reg)| to.write().fixed(reg)),
        );
        for (to, slot) in arguments.on_stack {
            self.push(Action::Load(Home::Incoming(slot)), &[to.write()], []);
        }
        for (&to, from) in variables.iter().zip(taken).filter(|pair| *pair.0 != pair.1) {
            self.copy(to, from);
        }
    }

    pub fn call(
        &mut self,
        by: &Convention,
        op: I,
        own: &[Operand],
        [arguments, results]: [&[Variable]; 2],
    ) {
        let arguments = self.place(by, arguments);
        self.outgoing = self.outgoing.max(arguments.bytes);
        let reads = self.pass(arguments, Home::Outgoing);
        let results = self.or_fail(by.place_results(results));
        let writes = results.iter().map(|&(to, reg)| to.write().fixed(reg));
        let callee = Callee {
            clobbers: by.clobbers(),
            shared: by.shared,
            roots_arguments: by.roots_arguments,
        };
        if self.callees.last() != Some(&callee) {
            self.callees.push(callee);
        }
        self.push(
            Action::Call(op, self.callees.len() - 1),
            own,
            reads.into_iter().chain(writes),
        );
    }

    /// Every stack argument of the function was loaded at its entry, so their room is free.
    pub fn tail_call(
        &mut self,
        [from, by]: [&Convention; 2],
        op: I,
        own: &[Operand],
        arguments: &[Variable],
    ) {
        let arguments = self.place(by, arguments);
        self.or_fail(from.check_tail_call(by));
        let (needed, room) = (arguments.bytes, self.incoming);
        if needed > room {
            self.fail(format!(
                "the tail call passes {needed} bytes on the stack, but this function was given \
                 {room}; give its convention `.stack_arguments({needed})`, or use `call_by`"
            ));
        }
        let reads = self.pass(arguments, Home::Incoming);
        self.push(Action::Own(op), own, reads);
        self.close(&[]);
    }

    pub fn ret(&mut self, own: &Convention, op: I, results: &[Variable]) {
        let results = self.or_fail(own.place_results(results));
        self.or_fail(own.check_returned(&results));
        let reads: Vec<_> = results
            .iter()
            .map(|&(from, reg)| self.read_in(from, reg))
            .collect();
        self.push(Action::Own(op), &[], reads);
        self.close(&[]);
    }

    /// Makes the last instruction, a call, end its block. It writes stand-ins, so that the handler
    /// finds the variables of its results as they were.
    pub fn catch(&mut self, by: &Convention, handler: Block, payload: &[Variable]) {
        let call = self.insts.len() - 1;
        let range = self.insts[call].operands.clone();
        let mut results = Vec::new();
        for index in range.start + self.insts[call].own..range.end {
            let operand = self.operands[index];
            if operand.is_write() {
                let stand_in = self.variable(operand.variable.ty, None);
                self.operands[index].variable = stand_in;
                results.push((operand, stand_in));
            }
        }
        let mut caught = Vec::new();
        for (to, reg) in self.or_fail(by.place_results(payload)) {
            let shared = results.iter().find(|result| result.0.fixed == Some(reg));
            let from = shared.map(|result| result.1).unwrap_or_else(|| {
                let stand_in = self.variable(to.ty, None);
                self.extend(call, [stand_in.write().fixed(reg)]);
                stand_in
            });
            caught.push((to, from));
        }
        let (landing, normal) = (self.block(), self.block());
        self.blocks[landing.index()].is_cold = true;
        self.close(&[landing, normal]);
        self.start(landing);
        for (to, from) in caught {
            // The register's type on this edge need not be the one that it has on the other.
            self.push(Action::Arrive, &[to.write().reusing(1), from.read()], []);
        }
        self.jump(handler);
        self.start(normal);
        for (result, stand_in) in results {
            self.copy(result.variable, stand_in);
        }
    }

    fn place(&mut self, by: &Convention, variables: &[Variable]) -> Arguments {
        self.or_fail(by.check(self.target));
        let arguments = self.or_fail(by.place_arguments(variables));
        self.or_fail(by.check_passed(&arguments.in_registers));
        arguments
    }

    /// Stores the stack arguments in `area`, and returns the operands of the call.
    fn pass(&mut self, arguments: Arguments, area: fn(Slot) -> Home) -> Vec<Operand> {
        let mut reads = Vec::new();
        for (from, slot) in arguments.on_stack {
            self.push(Action::Store(area(slot)), &[from.read()], []);
            reads.push(Operand {
                role: Role::Passed,
                ..from.read()
            });
        }
        for (from, slot, reg) in arguments.doubled {
            let bits = self.variable(Type::I64, None);
            self.push(Action::Store(area(slot)), &[from.read()], []);
            self.push(Action::Load(area(slot)), &[bits.write()], []);
            reads.push(bits.read().fixed(reg));
        }
        if let Some((reg, number)) = arguments.count {
            let count = self.variable(Type::I64, None);
            self.constant(count, number);
            reads.push(count.read().fixed(reg));
        }
        for (from, reg) in arguments.in_registers {
            reads.push(self.read_in(from, reg));
        }
        reads
    }

    fn read_in(&mut self, variable: Variable, reg: PReg) -> Operand {
        if variable.pinned.is_none_or(|pinned| pinned == reg) {
            return variable.read().fixed(reg);
        }
        let stand_in = self.stand_in(variable);
        self.copy(stand_in, variable);
        stand_in.read().fixed(reg)
    }

    /// A variable that the allocator may place: `variable` itself, unless that is pinned.
    fn stand_in(&mut self, variable: Variable) -> Variable {
        match variable.pinned {
            Some(_) => self.variable(variable.ty, None),
            None => variable,
        }
    }
}
