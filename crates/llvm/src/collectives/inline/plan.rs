//! Decides which functions are copied into their callers, within a budget for the whole program.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::collectives::graph::{Edges, components, reach};
use crate::collectives::limits::{Cuts, Limit};
use crate::collectives::pointers::Pointers;
use crate::collectives::program::*;

/// The result may have this many times the instructions of the program, and `SLACK` more.
const GROWTH: usize = 3;
const SLACK: usize = 100_000;
/// Copies nest no deeper than this, which bounds how deep they make loops nest.
const MAX_HEIGHT: u32 = 48;

/// The functions that a call may reach, each with its address.
pub fn targets(
    program: &Program,
    pointers: &Pointers,
    call: &Call,
) -> SmallVec<[(Function, Operand); 1]> {
    let addresses = pointers
        .of(call.callee)
        .into_iter()
        .map(|t| Operand::Address(t.object, t.start));
    addresses
        .filter_map(|address| Some((program.function_at(address)?, address)))
        .collect()
}

#[derive(Default)]
pub struct Plan {
    /// The functions that outsiders are taken to call: `main`, and those that nothing here calls.
    pub roots: Vec<Function>,
    pub address: SecondaryMap<Function, Option<Object>>,
    pub is_reached: SecondaryMap<Function, bool>,
    /// Whether each call gets a copy.
    pub is_copied: SecondaryMap<Function, bool>,
    pub may_throw: SecondaryMap<Function, bool>,
    pub may_exit: SecondaryMap<Function, bool>,
}

impl Plan {
    pub fn new(program: &Program, pointers: &Pointers, cuts: &mut Cuts) -> Self {
        let mut plan = Self::default();
        for (object, data) in program.objects.iter() {
            if let Storage::Code(function) = data.storage {
                plan.address[function] = Some(object);
            }
        }
        let (mut callees, mut own_size) = (Edges::new(), SecondaryMap::<Function, usize>::new());
        let mut calls = SecondaryMap::<Function, usize>::new();
        for block in program.blocks.values() {
            own_size[block.function] += block.insts.len() + 1;
            plan.may_exit[block.function] |= matches!(block.end, End::Exit(_));
            for (callee, _) in block
                .calls()
                .flat_map(|call| targets(program, pointers, call))
            {
                callees[block.function].push(callee);
                calls[callee] += 1;
            }
        }

        let bottom_up = components(&callees, program.functions.keys());
        let top_down = bottom_up.iter().rev().flatten().copied();
        for function in program.main.into_iter().chain(top_down) {
            if program.functions[function].is_root && !plan.is_reached[function] {
                reach(&callees, [function], &mut plan.is_reached);
                plan.roots.push(function);
                calls[function] += 1;
            }
        }
        for members in &bottom_up {
            let near = || members.iter().flat_map(|f| callees[*f].iter().chain([f]));
            let throws = near().any(|&f| plan.may_throw[f] || program.functions[f].throws);
            let exits = near().any(|&f| plan.may_exit[f]);
            for &member in members {
                (plan.may_throw[member], plan.may_exit[member]) = (throws, exits);
            }
        }

        let budget = own_size.values().sum::<usize>() * GROWTH + SLACK;
        // With a limit of 0 only functions with one call are copied, which adds nothing.
        for limit in [SLACK, 20_000, 5000, 1000, 300, 100, 30, 0] {
            let (mut size, mut height, mut total) =
                (own_size.clone(), SecondaryMap::<_, u32>::new(), 0);
            for members in &bottom_up {
                for &function in members {
                    for &callee in callees[function].iter().filter(|&&f| plan.is_copied[f]) {
                        size[function] = size[function].saturating_add(size[callee]);
                        height[function] = height[function].max(height[callee] + 1);
                    }
                    let recurses = members.len() > 1 || callees[function].contains(&function);
                    let is_cheap = calls[function] == 1 || size[function] <= limit;
                    plan.is_copied[function] =
                        is_cheap && !recurses && height[function] < MAX_HEIGHT;
                    if !plan.is_copied[function] {
                        total = size[function].saturating_add(total);
                    }
                }
            }
            let roots = plan.roots.iter().filter(|&&root| plan.is_copied[root]);
            if roots.fold(total, |sum, &root| sum.saturating_add(size[root])) <= budget {
                break;
            }
        }
        for members in &bottom_up {
            // A recursive function is shared by its nature, and one with a single call loses nothing.
            if let [function] = members[..]
                && !callees[function].contains(&function)
                && plan.is_reached[function]
                && !plan.is_copied[function]
                && calls[function] > 1
            {
                cuts.add(Limit::Copies, function);
            }
        }
        plan
    }
}
