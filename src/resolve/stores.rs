//! Places the stores that evictions call for.
//!
//! A value never changes, so one store is enough if it dominates all the value's evictions. It goes
//! to the coldest block on the dominator path from the definition down to them. Only when the
//! evictions together are much colder than any such block, as with rare calls scattered over a hot
//! loop, does each get its own store.

use crate::assign::{Assignment, Eviction, Facts, Move, Place, Reg};
use crate::lir::op::Value;
use crate::table::{Buffer, NO_BLOCK, NONE, Table};
use alloc::vec::Vec;
use regalloc2::{Allocation, Block};

/// How many dominators are tried before settling for the definition.
const MOST_STEPS: u32 = 24;
/// How many times colder several stores must be than one. The margin covers wrong guesses.
const SEVERAL_STORES: f32 = 1.5;
/// The frequency charged for the space that each further store takes.
const STORE_SIZE: f32 = 0.1;
/// A block that does nothing but jump vanishes unless it gets a move. If it stays, the branch
/// before it has to jump around it, which costs this share of a store.
const FILLED_EDGE: f32 = 0.25;

/// A point in rank order: the rank of a block, and the index of an operand in it.
pub(super) type Position = (u32, u32);

/// A value that needs a home slot.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spill {
    pub value: Value,
    /// The first point at which its slot is written.
    pub start: Position,
    /// The slot holds the value in all blocks that this one dominates; `NO_BLOCK` if each eviction
    /// has its own store.
    pub stored_in: Block,
    /// A low block that dominates its evictions, and how many steps up the tree were taken to find it.
    dominator: Block,
    steps: u32,
    /// The number of its evictions, and their summed cost.
    evictions: u32,
    cost: f32,
}

#[derive(Debug, Default)]
pub(super) struct Stores {
    pub spills: Vec<Spill>,
    /// The stores that are not at an eviction. They precede all other moves before their instruction.
    pub moves: Vec<Move>,
    /// Never cleared: an entry counts only if the spill points back.
    indices: Table<Value, u32>,
}

/// A place for a store.
struct Site {
    block: Block,
    inst: u32,
    reg: Reg,
    /// The `Entry` at which it makes the register needed, or `NONE`.
    entry: u32,
    cost: f32,
}

impl Stores {
    #[inline]
    pub fn index_of(&self, value: Value) -> Option<usize> {
        let index = self.indices[value] as usize;
        (self.spills.get(index)?.value == value).then_some(index)
    }

    fn spill(&mut self, value: Value, block: Block) -> &mut Spill {
        let index = self.index_of(value).unwrap_or_else(|| {
            self.indices[value] = self.spills.len() as u32;
            self.spills.add(Spill {
                value,
                start: (NONE, NONE),
                stored_in: NO_BLOCK,
                dominator: block,
                steps: 0,
                evictions: 0,
                cost: 0.0,
            });
            self.spills.len() - 1
        });
        &mut self.spills[index]
    }

    pub fn place(&mut self, facts: &Facts<'_>, assignment: &mut Assignment, allocs: &[Allocation]) {
        let (code, cfg) = (facts.code, facts.cfg);
        let position = |block, inst: u32| (cfg.rank(block), code.offsets[inst as usize]);
        self.spills.clear();
        self.moves.clear();
        self.indices.cover(facts.values.len(), 0);
        for &Eviction { value, block, .. } in &assignment.evictions {
            let spill = self.spill(value, block);
            while !cfg.dominates(spill.dominator, block) {
                spill.steps += 1;
                spill.dominator = if spill.steps > MOST_STEPS {
                    facts.values.info[value].block
                } else {
                    cfg.nodes[spill.dominator].idom
                };
            }
            spill.evictions += 1;
            spill.cost += cost_in(facts, block);
        }
        for spill in &mut self.spills {
            let several = (spill.cost * SEVERAL_STORES) + STORE_SIZE * (spill.evictions - 1) as f32;
            let limit = if spill.evictions == 1 {
                spill.cost
            } else {
                several
            };
            if let Some(site) =
                best_site(facts, assignment, allocs, spill).filter(|site| site.cost <= limit)
            {
                (spill.start, spill.stored_in) = (position(site.block, site.inst), site.block);
                self.moves.add(Move {
                    inst: site.inst,
                    from: Place::reg(site.reg),
                    to: Place::home(spill.value),
                });
                need(assignment, site.entry, Place::reg(site.reg));
            }
        }
        for index in 0..assignment.evictions.len() {
            let Eviction {
                value,
                block,
                store,
                entry,
            } = assignment.evictions[index];
            let spill = &mut self.spills[self.indices[value] as usize];
            if spill.stored_in == NO_BLOCK {
                let store = &mut assignment.moves[store as usize];
                store.to = Place::home(value);
                spill.start = spill.start.min(position(block, store.inst));
                let from = store.from;
                need(assignment, entry, from);
            }
        }
        for &value in &assignment.born_in_slot {
            let info = &facts.values.info[value];
            let is_param = info.def_op as usize == code.num_ops();
            let spill = self.spill(value, info.block);
            spill.stored_in = info.block;
            spill.start = if is_param {
                (cfg.rank(info.block), 0)
            } else {
                position(info.block, code.inst_of(info.block, info.def_op))
            };
        }
    }
}

fn need(assignment: &mut Assignment, entry: u32, reg: Place) {
    if let Some(entry) = assignment.entries.get_mut(entry as usize) {
        entry.needed |= reg.regs();
    }
}

fn cost_in(facts: &Facts<'_>, block: Block) -> f32 {
    let data = &facts.code.blocks[block];
    let is_edge = data.is_trivial() & !data.is_merge;
    facts.frequencies[block]
        + if is_edge {
            FILLED_EDGE * facts.frequencies[facts.cfg.nodes[block].idom]
        } else {
            0.0
        }
}

/// The cheapest place for a single store; among equals the one nearest to the definition.
fn best_site(
    facts: &Facts<'_>,
    assignment: &Assignment,
    allocs: &[Allocation],
    spill: &Spill,
) -> Option<Site> {
    let (cfg, def) = (facts.cfg, facts.values.info[spill.value].block);
    let mut best = at_definition(facts, assignment, allocs, spill.value);
    let mut block = spill.dominator;
    for _ in 0..MOST_STEPS {
        if block == def {
            break;
        }
        let cost = cost_in(facts, block);
        if best.as_ref().is_none_or(|best| cost < best.cost) {
            best = at_head(facts, assignment, block, spill.value).or(best);
        }
        // The inside of a loop is seldom colder than its entry, and may be long.
        let header = cfg
            .loops
            .get(cfg.nodes[block].in_loop as usize)
            .map(|around| around.header);
        let is_hot_inside = |&header: &Block| {
            cfg.rank(header) > cfg.rank(def) && cost >= facts.frequencies[cfg.nodes[header].idom]
        };
        block = cfg.nodes[header.filter(is_hot_inside).unwrap_or(block)].idom;
    }
    best
}

/// A terminator's result has no such site: nothing can follow a terminator.
fn at_definition(
    facts: &Facts<'_>,
    assignment: &Assignment,
    allocs: &[Allocation],
    value: Value,
) -> Option<Site> {
    let (code, info) = (facts.code, &facts.values.info[value]);
    if info.def_op as usize == code.num_ops() {
        return at_head(facts, assignment, info.block, value);
    }
    let inst = code.inst_of(info.block, info.def_op);
    let preg = allocs
        [code.offsets[inst as usize] as usize + code.ops[info.def_op as usize].position()]
    .as_reg()?;
    let reg = facts.machine.reg(preg.index());
    let site = Site {
        block: info.block,
        inst: inst + 1,
        reg,
        entry: NONE,
        cost: facts.frequencies[info.block],
    };
    (inst < code.blocks[info.block].insts.last() && facts.machine.allocatable.has(reg))
        .then_some(site)
}

/// The start of `block`, if `value` is known to be in a register there.
fn at_head(facts: &Facts<'_>, assignment: &Assignment, block: Block, value: Value) -> Option<Site> {
    let entry = assignment.visits[block].entry;
    let (reg, entry) = if let Some(found) = assignment.entries.get(entry as usize) {
        (assignment.find(found.contents, value)?, entry)
    } else {
        let exit = assignment
            .exits
            .get(assignment.visits[facts.cfg.nodes[block].idom].exit as usize)?;
        let reg = assignment.find(exit.contents, value)?;
        (
            reg,
            if exit.origin.untouched.has(reg) {
                exit.origin.entry
            } else {
                NONE
            },
        )
    };
    let site = Site {
        block,
        inst: facts.code.blocks[block].insts.start,
        reg,
        entry,
        cost: cost_in(facts, block),
    };
    facts.machine.allocatable.has(reg).then_some(site)
}
