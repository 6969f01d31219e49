//! Places the stores that evictions call for.
//!
//! A value never changes, so one store is enough if it dominates all the value's evictions. It goes
//! to the cheapest block on the dominator path from the definition down to them. Only when the
//! evictions together are cheaper than any such block, as with rare calls in a hot loop, does each
//! get its own store. A value whose slot nothing reads gets none.
//!
//! Passing a value to a parameter that shares its slot counts as one more eviction.

use super::coalesce::Groups;
use crate::analysis::Facts;
use crate::assign::{Assignment, Edge, EntryId, Eviction, Home};
use crate::lir::op::Value;
use crate::machine::Reg;
use crate::moves::{Move, Place};
use crate::table::{Buffer, Table, index_type};
use crate::tuning;
use alloc::vec::Vec;
use regalloc2::{Allocation, Block};

/// How many dominators are tried before settling for the definition.
const MOST_STEPS: u32 = 24;

index_type! {
    /// A value that has a home slot.
    Spill
}

#[derive(Clone, Copy, Debug)]
pub(super) struct SpillData {
    pub value: Value,
    /// The first operand before which its slot is written.
    pub start: u32,
    /// The slot holds the value in all blocks that this one dominates. Without one, each eviction
    /// has its own store.
    pub stored_in: Option<Block>,
    /// A low block that dominates its evictions, and how many steps up the tree were taken to find it.
    dominator: Block,
    steps: u32,
    /// The number of its evictions, and their summed cost.
    evictions: u32,
    cost: f32,
}

#[derive(Debug, Default)]
pub(super) struct Stores {
    pub spills: Table<Spill, SpillData>,
    /// The stores that precede all other moves before their instruction.
    pub early: Vec<Move>,
    /// The stores at evictions, each with the number of the assignment's moves that it follows.
    pub late: Vec<(u32, Move)>,
    /// The registers of merges that stores read.
    pub reads: Vec<(EntryId, Reg)>,
    /// Never cleared: an entry counts only if the spill points back.
    of_value: Table<Value, Spill>,
    /// The evictions of arguments.
    passed: Vec<Eviction>,
}

/// A place for a store.
struct Site {
    block: Block,
    inst: u32,
    reg: Reg,
    /// The entry that has to supply the register.
    entry: Option<EntryId>,
    cost: f32,
}

impl Stores {
    #[inline]
    pub fn of(&self, value: Value) -> Option<Spill> {
        let spill = self.of_value[value];
        (self.spills.get(spill.0 as usize)?.value == value).then_some(spill)
    }

    #[inline]
    fn spill(&mut self, value: Value, block: Block) -> &mut SpillData {
        let spill = self.of(value).unwrap_or_else(|| {
            self.of_value[value] = self.spills.next_key();
            self.spills.add(SpillData {
                value,
                start: u32::MAX,
                stored_in: None,
                dominator: block,
                steps: 0,
                evictions: 0,
                cost: 0.0,
            });
            self.of_value[value]
        });
        &mut self.spills[spill]
    }

    /// Those of the assignment, then those of arguments.
    pub fn evictions<'a>(
        &'a self,
        assignment: &'a Assignment,
    ) -> impl Iterator<Item = &'a Eviction> {
        assignment.evictions.iter().chain(&self.passed)
    }

    pub fn place(
        &mut self,
        facts: &Facts,
        assignment: &Assignment,
        groups: &Groups,
        allocs: &[Allocation],
    ) {
        self.spills.clear();
        self.early.clear();
        self.late.clear();
        self.reads.clear();
        self.passed.clear();
        self.of_value.cover(facts.code.num_values, Spill::default());
        if assignment.evictions.is_empty() && assignment.born_in_slot.is_empty() {
            return;
        }
        let mut passed = core::mem::take(&mut self.passed);
        if !assignment.slot_args.is_empty() {
            for edge in assignment
                .edges
                .iter()
                .filter(|edge| !edge.slot_args.is_empty())
            {
                self.pass_args(facts, assignment, groups, edge, &mut passed);
            }
        }
        for list in [&assignment.evictions, &passed] {
            for eviction in list {
                let home = assignment.homes[eviction.value];
                if !home.is(Home::BIRTHPLACE)
                    && (home.is(Home::READ) || groups.of(eviction.value).is_some())
                {
                    self.count(facts, eviction);
                }
            }
        }
        let mut has_several = false;
        for spill in self.spills.keys() {
            has_several |= !self.store_once(facts, assignment, allocs, spill);
        }
        for list in [&assignment.evictions, &passed]
            .into_iter()
            .filter(|_| has_several)
        {
            list.iter()
                .for_each(|eviction| self.store_at(facts, eviction));
        }
        self.passed = passed;
        for &value in &assignment.born_in_slot {
            let block = facts.code.values[value].block;
            let spill = self.spill(value, block);
            (spill.stored_in, spill.start) = (Some(block), facts.birth(value));
        }
    }

    fn pass_args(
        &mut self,
        facts: &Facts,
        assignment: &Assignment,
        groups: &Groups,
        edge: &Edge,
        passed: &mut Vec<Eviction>,
    ) {
        for arg in &assignment.slot_args[edge.slot_args.range()] {
            let Some(reg) = arg.reg else { continue };
            if !groups.share(arg.param, arg.value) {
                self.reads
                    .extend(edge.origin.of(reg).map(|entry| (entry, reg)));
            } else if !arg.is_stored {
                passed.add(Eviction {
                    value: arg.value,
                    block: edge.from,
                    inst: facts.blocks[edge.from].insts.last(),
                    moves_before: assignment.moves.len() as u32,
                    reg,
                    entry: edge.origin.of(reg).into(),
                });
            }
        }
    }

    #[inline]
    fn count(&mut self, facts: &Facts, &Eviction { value, block, .. }: &Eviction) {
        let spill = self.spill(value, facts.cfg.nodes[block].source);
        while !facts.cfg.dominates(spill.dominator, block) {
            spill.steps += 1;
            spill.dominator = if spill.steps > MOST_STEPS {
                facts.code.values[value].block
            } else {
                facts.cfg.nodes[spill.dominator].idom
            };
        }
        spill.evictions += 1;
        spill.cost += facts.cost(block);
    }

    /// Gives the spill a single store, if that is best.
    fn store_once(
        &mut self,
        facts: &Facts,
        assignment: &Assignment,
        allocs: &[Allocation],
        spill: Spill,
    ) -> bool {
        let spill = &mut self.spills[spill];
        // The denser the evictions, the more their space matters.
        let several = tuning::SEVERAL_STORES
            + tuning::DENSE_STORES * assignment.evictions.len() as f32
                / facts.blocks.num_insts as f32;
        let limit = spill.cost * if spill.evictions == 1 { 1.0 } else { several };
        let Some(site) =
            best_site(facts, assignment, allocs, spill).filter(|site| site.cost <= limit)
        else {
            return false;
        };
        spill.start = facts
            .code
            .inst_ops(&facts.blocks, site.block, site.inst)
            .start;
        spill.stored_in = Some(site.block);
        self.early.add(Move {
            inst: site.inst,
            from: Place::reg(site.reg),
            to: Place::home(spill.value),
        });
        if let Some(entry) = site.entry {
            self.reads.add((entry, site.reg));
        }
        true
    }

    /// Stores the value where it is evicted, unless it has a single store.
    #[inline]
    fn store_at(&mut self, facts: &Facts, eviction: &Eviction) {
        let &Eviction {
            value,
            block,
            inst,
            reg,
            ..
        } = eviction;
        let Some(spill) = self
            .of(value)
            .filter(|&spill| self.spills[spill].stored_in.is_none())
        else {
            return;
        };
        let start = &mut self.spills[spill].start;
        *start = facts
            .code
            .inst_ops(&facts.blocks, block, inst)
            .start
            .min(*start);
        let (from, to) = (Place::reg(reg), Place::home(value));
        self.late
            .add((eviction.moves_before, Move { inst, from, to }));
        if let Some(entry) = eviction.entry.expand() {
            self.reads.add((entry, reg));
        }
    }
}

/// The cheapest place for a single store; among equals the one nearest to the definition.
fn best_site(
    facts: &Facts,
    assignment: &Assignment,
    allocs: &[Allocation],
    spill: &SpillData,
) -> Option<Site> {
    let (cfg, def) = (&facts.cfg, facts.code.values[spill.value].block);
    let mut best = at_definition(facts, assignment, allocs, spill.value);
    let mut block = spill.dominator;
    for _ in 0..MOST_STEPS {
        if block == def {
            break;
        }
        let cost = facts.cost(block);
        if best.as_ref().is_none_or(|best| cost < best.cost) {
            best = at_head(facts, assignment, block, spill.value).or(best);
        }
        // The inside of a loop is seldom cheaper than its entry, and may be long.
        let header = cfg.loop_of(block).map(|around| cfg.loops[around].header);
        let is_hot_inside = |&header: &Block| {
            cfg.rank(header) > cfg.rank(def) && cost >= facts.cost(cfg.nodes[header].idom)
        };
        block = cfg.nodes[header.filter(is_hot_inside).unwrap_or(block)].idom;
    }
    best
}

/// A terminator's result has no such site: nothing can follow a terminator.
fn at_definition(
    facts: &Facts,
    assignment: &Assignment,
    allocs: &[Allocation],
    value: Value,
) -> Option<Site> {
    let (code, info) = (&facts.code, &facts.code.values[value]);
    let block = info.block;
    if info.is_param() {
        return at_head(facts, assignment, block, value);
    }
    let inst = code.def_inst(&facts.blocks, info);
    let place =
        allocs[code.offsets[inst as usize] as usize + code.ops[info.def as usize].position()];
    let reg = facts.machine.reg(place.as_reg()?.index());
    let site = Site {
        block,
        inst: inst + 1,
        reg,
        entry: None,
        cost: facts.cost(block),
    };
    (inst < facts.blocks[block].insts.last() && facts.machine.allocatable.has(reg)).then_some(site)
}

/// The start of `block`, if `value` is known to be in a register there.
fn at_head(facts: &Facts, assignment: &Assignment, block: Block, value: Value) -> Option<Site> {
    let (reg, entry) = if let Some(entry) = assignment.entry_of(block) {
        (
            assignment
                .rows
                .find(assignment.entries[entry].contents, value)
                .iter()
                .next()?,
            Some(entry),
        )
    } else {
        let exit = assignment.exit_of(facts.cfg.nodes[block].idom)?;
        let reg = assignment.rows.find(exit.contents, value).iter().next()?;
        (reg, exit.origin.of(reg))
    };
    let site = Site {
        block,
        inst: facts.blocks[block].insts.start,
        reg,
        entry,
        cost: facts.cost(block),
    };
    facts.machine.allocatable.has(reg).then_some(site)
}
