//! Finds the parameters whose values have no effect, and deletes what is computed from them.
//!
//! A use is not yet an effect. Unoptimised code stores every parameter in a stack slot, and clang
//! makes an OpenCL kernel pass all of them on to a twin that holds its body. So each value is
//! followed forwards, through pure instructions, private slots and calls to known bodies, until it
//! reaches anything else: that is an effect. Each use is looked at once, however many kernels share it.

use std::collections::hash_map::Entry;
use std::iter::successors;

use inkwell::llvm_sys::LLVMOpcode::{
    LLVMAddrSpaceCast, LLVMAlloca, LLVMGetElementPtr, LLVMLoad, LLVMStore,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Use, Value};

/// A parameter with one of these is part of the stack frame's layout, used or not.
const STRUCTURAL: [&str; 3] = ["inalloca", "preallocated", "swifterror"];

/// How many casts and offsets are looked through to find a slot. Clang needs three.
const ADDRESS_STEPS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Parameter(Value),
    Instruction(Value),
    /// What an `alloca` holds.
    Slot(Value),
    /// What a direct call passes at an index.
    Argument(Value, u32),
}

/// Where the parameters of some functions flow.
#[derive(Default)]
pub(super) struct Flow {
    successors: FxHashMap<Node, Vec<Node>>,
    /// For each node that has an effect, an instruction where it does.
    effects: FxHashMap<Node, Value>,
    /// What may read each `alloca` met so far, or `None` if its address escapes.
    slots: FxHashMap<Value, Option<Vec<Node>>>,
}

/// Whether a parameter has to stay even if no instruction uses it.
pub(super) fn is_pinned(function: Value, index: u32) -> bool {
    // The assembly of a naked function reads its parameters from their registers.
    function.has_attribute("naked")
        || STRUCTURAL
            .iter()
            .any(|name| function.parameter_has_attribute(index, name))
}

impl Flow {
    /// Follows `parameters`. The module must not change until [`delete`](Self::delete).
    pub fn trace(parameters: impl Iterator<Item = Value>) -> Self {
        let mut flow = Self::default();
        let mut predecessors: FxHashMap<Node, Vec<Node>> = FxHashMap::default();
        let mut with_effect = Vec::new();
        let mut pending: Vec<_> = parameters.map(Node::Parameter).collect();
        while let Some(node) = pending.pop() {
            if flow.successors.contains_key(&node) {
                continue;
            }
            let next = flow.step(node).unwrap_or_else(|effect| {
                with_effect.push((node, effect));
                Vec::new()
            });
            for &successor in &next {
                predecessors.entry(successor).or_default().push(node);
            }
            pending.extend(&next);
            flow.successors.insert(node, next);
        }
        while let Some((node, effect)) = with_effect.pop() {
            if let Entry::Vacant(entry) = flow.effects.entry(node) {
                entry.insert(effect);
                let earlier = predecessors.remove(&node).unwrap_or_default();
                with_effect.extend(earlier.into_iter().map(|node| (node, effect)));
            }
        }
        flow
    }

    /// An instruction on which a traced parameter has an effect, if there is one.
    pub fn effect_of(&self, parameter: Value) -> Option<Value> {
        self.effects.get(&Node::Parameter(parameter)).copied()
    }

    /// Deletes all that is computed from `parameters`, which were traced and have no effect. They
    /// are left without uses; a callee that was passed one gets poison instead.
    pub fn delete(self, parameters: impl Iterator<Item = Value>) {
        let mut pending: Vec<_> = parameters.map(Node::Parameter).collect();
        let (mut seen, mut dead) = (FxHashSet::default(), Vec::new());
        while let Some(node) = pending.pop() {
            if !seen.insert(node) {
                continue;
            }
            pending.extend(&self.successors[&node]);
            match node {
                Node::Instruction(instruction) => dead.push(instruction),
                Node::Argument(call, index) => call.pass_nothing(index),
                Node::Parameter(_) | Node::Slot(_) => {}
            }
        }
        for instruction in dead {
            instruction.replace_with_poison();
            instruction.erase_instruction();
        }
    }

    /// Where `node` flows next, or an instruction on which it has an effect.
    fn step(&mut self, node: Node) -> Result<Vec<Node>, Value> {
        match node {
            Node::Instruction(store) if store.opcode() == Some(LLVMStore) => self.write(store, 1),
            Node::Instruction(copy) if copy.is_plain_copy() => self.write(copy, 0),
            Node::Parameter(value) | Node::Instruction(value) => value.uses().map(follow).collect(),
            Node::Slot(slot) => Ok(self.slots[&slot].clone().unwrap_or_default()),
            Node::Argument(call, index) => {
                let callee = call.callee().ok_or(call)?;
                Ok(vec![Node::Parameter(callee.parameter(index))])
            }
        }
    }

    /// The slot that `writer` writes through an operand. Writing anywhere else is an effect.
    fn write(&mut self, writer: Value, operand: u32) -> Result<Vec<Node>, Value> {
        let base = |address: &Value| derives_address(*address).then(|| address.operand(0));
        let slot = successors(Some(writer.operand(operand)), base)
            .take(ADDRESS_STEPS)
            .find(|address| address.opcode() == Some(LLVMAlloca))
            .ok_or(writer)?;
        match self.slots.entry(slot).or_insert_with(|| readers_of(slot)) {
            Some(_) => Ok(vec![Node::Slot(slot)]),
            None => Err(writer),
        }
    }
}

fn follow(used: Use) -> Result<Node, Value> {
    let Use { user, index } = used;
    let passes_on = if user.opcode() == Some(LLVMStore) {
        index == 0 && user.is_plain_access()
    } else if user.is_plain_copy() {
        index == 1
    } else if only_callee_sees(used) {
        return Ok(Node::Argument(user, index));
    } else {
        user.is_removable_if_unused()
    };
    passes_on.then_some(Node::Instruction(user)).ok_or(user)
}

/// Whether this is an argument of a call, and the callee's body as it stands here decides all
/// that the argument does.
fn only_callee_sees(Use { user: call, index }: Use) -> bool {
    let Some(callee) = call
        .callee()
        .filter(|callee| index < callee.parameter_count())
    else {
        return false;
    };
    let is_result = callee.parameter_has_attribute(index, "returned")
        || call.argument_has_attribute(index, "returned");
    // Such a call cannot be given a slot of the frame that it replaces.
    let copies_in_place = call.is_must_tail_call() && call.argument_has_attribute(index, "byval");
    let matters_anyway = is_result || copies_in_place || is_pinned(callee, index);
    callee.has_exact_definition() && !matters_anyway
}

/// Whether `value` points into the same object as its first operand.
fn derives_address(value: Value) -> bool {
    matches!(value.opcode(), Some(LLVMAddrSpaceCast | LLVMGetElementPtr))
}

fn readers_of(slot: Value) -> Option<Vec<Node>> {
    let (mut readers, mut addresses) = (Vec::new(), vec![slot]);
    while let Some(address) = addresses.pop() {
        for used @ Use { user, index } in address.uses() {
            match user.opcode()? {
                LLVMLoad if user.is_plain_access() => readers.push(Node::Instruction(user)),
                LLVMStore if index == 1 => {}
                _ if derives_address(user) => addresses.push(user),
                _ if user.is_lifetime_marker() || (user.is_plain_copy() && index == 0) => {}
                _ if user.is_plain_copy() => readers.push(Node::Instruction(user)),
                _ if only_callee_sees(used) => readers.push(Node::Argument(user, index)),
                _ => return None,
            }
        }
    }
    Some(readers)
}
