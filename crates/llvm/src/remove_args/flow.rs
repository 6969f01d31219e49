//! Finds the parameters whose values have no effect, and deletes what is computed from them.
//!
//! A use is not yet an effect. Unoptimised code stores every parameter in a stack slot, and clang
//! makes an OpenCL kernel pass all of them on to a twin that holds its body. So each value is
//! followed forwards, through pure instructions, private slots and calls to known bodies, until it
//! reaches anything else: that is an effect. Each use is looked at once, however many kernels share it.

use std::collections::hash_map::Entry;

use inkwell::llvm_sys::LLVMOpcode::{LLVMAddrSpaceCast, LLVMAlloca, LLVMLoad, LLVMStore};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Use, Value};

/// A parameter with one of these is part of the stack frame's layout, used or not.
const STRUCTURAL: [&str; 3] = ["inalloca", "preallocated", "swifterror"];

/// With one of these, the call itself reads the argument or promises something of it.
const READ_BY_CALL: [&str; 2] = ["byval", "returned"];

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
    /// The loads from each `alloca` met so far, or `None` if its address escapes.
    slots: FxHashMap<Value, Option<Vec<Value>>>,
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
                Node::Argument(call, index) => call.pass_poison(index),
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
            Node::Instruction(store) if store.opcode() == Some(LLVMStore) => {
                let slot = self.private_slot(store.operand(1)).ok_or(store)?;
                Ok(vec![Node::Slot(slot)])
            }
            Node::Parameter(value) | Node::Instruction(value) => value.uses().map(follow).collect(),
            Node::Slot(slot) => {
                let loads = self.slots[&slot].iter().flatten();
                Ok(loads.copied().map(Node::Instruction).collect())
            }
            Node::Argument(call, index) => {
                let callee = call.callee().ok_or(call)?;
                Ok(vec![Node::Parameter(callee.parameter(index))])
            }
        }
    }

    /// The `alloca` that `address` is, if nothing but plain loads can read it.
    fn private_slot(&mut self, address: Value) -> Option<Value> {
        // On AMD GPUs, clang reaches each slot through a cast.
        let is_cast = address.opcode() == Some(LLVMAddrSpaceCast);
        let slot = if is_cast { address.operand(0) } else { address };
        if slot.opcode() != Some(LLVMAlloca) {
            return None;
        }
        let loads = self.slots.entry(slot).or_insert_with(|| loads_from(slot));
        loads.is_some().then_some(slot)
    }
}

fn follow(Use { user, index }: Use) -> Result<Node, Value> {
    if user.opcode() == Some(LLVMStore) {
        let is_stored_value = index == 0 && user.is_plain_access();
        return is_stored_value
            .then_some(Node::Instruction(user))
            .ok_or(user);
    }
    if user
        .callee()
        .is_some_and(|callee| only_body_sees(user, callee, index))
    {
        return Ok(Node::Argument(user, index));
    }
    let is_pure = user.is_removable_if_unused();
    is_pure.then_some(Node::Instruction(user)).ok_or(user)
}

/// Whether the callee's body, as it stands here, decides all that an operand of `call` does.
fn only_body_sees(call: Value, callee: Value, index: u32) -> bool {
    let is_read = |name: &&str| {
        callee.parameter_has_attribute(index, name) || call.argument_has_attribute(index, name)
    };
    index < callee.parameter_count()
        && callee.has_exact_definition()
        && !is_pinned(callee, index)
        && !READ_BY_CALL.iter().any(is_read)
}

fn loads_from(slot: Value) -> Option<Vec<Value>> {
    let (mut loads, mut addresses) = (Vec::new(), vec![slot]);
    while let Some(address) = addresses.pop() {
        for Use { user, index } in address.uses() {
            match user.opcode()? {
                LLVMLoad if user.is_plain_access() => loads.push(user),
                LLVMStore if index == 1 => {}
                LLVMAddrSpaceCast => addresses.push(user),
                _ if user.is_lifetime_marker() => {}
                _ => return None,
            }
        }
    }
    Some(loads)
}
