//! Checks debug locations.
//!
//! A location `(label, from, to, place)` says that `place` holds a value with that label whenever
//! an instruction `i` with `from <= before(i) < to` starts, after the edits before it. Cranelift
//! reads it so. Where the function gives one label to several values at once, any of them will do.

use super::flow::Flow;
use super::graph::Graph;
use super::rules::Rules;
use super::{CheckError, Fault};
use alloc::vec::Vec;
use regalloc2::{Function, Inst, ProgPoint, RegClass, VReg};

const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

/// One entry of `Function::debug_value_labels`.
struct Request {
    label: u32,
    start: usize,
    end: usize,
    /// A label goes by the number alone, whatever class it names.
    vreg: usize,
    /// The greatest `end` of this and all earlier requests for the label.
    reach: usize,
}

pub(super) fn check<F: Function + ?Sized>(
    rules: &Rules<'_, F>,
    graph: &Graph,
    flow: &mut Flow<'_, F>,
) -> Result<(), CheckError> {
    let f = rules.function;
    let requests = requests(f);
    let first_inst_from = |point: ProgPoint| point.to_index().div_ceil(2) as usize;
    let mut previous = (0, ProgPoint::from_index(0));
    for &(label, from, to, place) in &rules.output.debug_locations {
        let (mut at, end) = (first_inst_from(from), first_inst_from(to));
        if (label, from) < previous || to < from || end > f.num_insts() {
            return Err(Fault::DebugOrder(label).anywhere());
        }
        previous = (label, to);
        while at < end {
            let inst = Inst::new(at);
            let Some(block) = graph.owner(inst) else {
                at += 1;
                continue;
            };
            let stop = end.min(f.block_insns(block).last().index() + 1);
            let Some(rank) = graph.rank(block) else {
                at = stop;
                continue;
            };
            let begun = requests.partition_point(|r| (r.label, r.start) <= (label, at));
            let next = (requests[..begun].iter().rev())
                .take_while(|request| request.label == label && request.reach > at)
                .filter(|request| request.end > at)
                .flat_map(|request| CLASSES.map(|class| (request, class)))
                .find_map(|(request, class)| {
                    let cells = rules.cells(place, class).ok()?;
                    let value = VReg::new(request.vreg, class);
                    flow.holds(rank, inst, place, value).ok()?;
                    Some(flow.next_change(cells, at..stop.min(request.end)))
                });
            at = next.ok_or(Fault::DebugValue(label, place).at(block, inst))?;
        }
    }
    Ok(())
}

/// Sorted by label and start.
fn requests<F: Function + ?Sized>(f: &F) -> Vec<Request> {
    let request = |&(value, start, end, label): &(VReg, Inst, Inst, u32)| Request {
        label,
        start: start.0 as usize,
        end: end.0 as usize,
        vreg: value.vreg(),
        reach: 0,
    };
    let mut requests: Vec<Request> = f.debug_value_labels().iter().map(request).collect();
    requests.sort_unstable_by_key(|request| (request.label, request.start));
    for same_label in requests.chunk_by_mut(|a, b| a.label == b.label) {
        let mut reach = 0;
        for request in same_label {
            reach = request.end.max(reach);
            request.reach = reach;
        }
    }
    requests
}
