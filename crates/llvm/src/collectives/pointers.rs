//! Finds what each variable may point to: Andersen's analysis, with offsets.
//!
//! It ignores the order of instructions, and gets its sense of context from inlining. Every set
//! is capped, so each instruction is looked at a bounded number of times. Targets past the cap
//! are forgotten. Instructions are looked at again in sweeps over the program, so that one look takes
//! in all that has arrived since the last, and not one target at a time.

use std::collections::BTreeSet;
use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::allocators;
use super::limits::{Cuts, Limit};
use super::op::{Binary, Op};
use super::program::*;

/// The most targets of one pointer.
const MAX_TARGETS: usize = 64;
/// A pointer with more offsets than this into one object is taken to walk through it.
const MAX_OFFSETS: usize = 4;
/// The most places in one object that hold pointers of their own.
const MAX_SLOTS: usize = 64;
/// How far chains of pointers are followed into memory that other modules fill.
const MAX_OUTSIDE_DEPTH: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub object: Object,
    pub start: i64,
    /// If set, the pointer is anywhere from `start` up to here.
    pub end: Option<i64>,
}

/// In the order of their objects.
pub type Targets = SmallVec<[Target; 1]>;

impl Target {
    fn at(object: Object, start: i64) -> Self {
        Self {
            object,
            start: start.clamp(-UNBOUNDED, UNBOUNDED),
            end: None,
        }
    }

    fn includes(self, other: Self) -> bool {
        let within = |end| self.start <= other.start && other.end.unwrap_or(other.start + 1) <= end;
        self == other || self.object == other.object && self.end.is_some_and(within)
    }

    pub fn moved(self, bytes: i64) -> Self {
        if self.end.is_some() {
            self
        } else {
            Self::at(self.object, self.start.saturating_add(bytes))
        }
    }

    /// The bytes that an access may reach, and whether it reaches exactly those.
    pub fn bytes(self, data: &ObjectData, extent: Extent) -> (Range<i64>, bool) {
        if let Some(end) = self.end {
            return (self.start..end, false);
        }
        let unit = |datatype| match datatype {
            Operand::Int(handle) if handle & !0xffff == BASIC_DATATYPE => Some(handle >> 8 & 0xff),
            _ => None,
        };
        let (count, unit) = match extent {
            Extent::Bytes(count) => (Some(count), Some(1)),
            Extent::Elements(count, datatype) => (Some(count), unit(datatype)),
            Extent::Pointee => (None, None),
        };
        match (count, unit) {
            (Some(Operand::Int(count)), Some(unit)) => (
                self.start..self.start + count.saturating_mul(unit).clamp(0, UNBOUNDED),
                true,
            ),
            (_, None) if self.start == 0 => (0..data.size(), false),
            _ => (self.start..data.field(self.start).end, false),
        }
    }
}

#[derive(Default)]
pub struct Pointers(SecondaryMap<Var, Targets>);

impl Pointers {
    /// Adds objects for the memory outside the module that the program reaches.
    pub fn solve(program: &mut Program, cuts: &mut Cuts) -> Self {
        let allocators = allocators::find(program);
        let Program {
            functions,
            blocks,
            objects,
            ..
        } = program;
        let mut solver = Solver {
            functions,
            blocks,
            objects,
            found: Self::default(),
            slots: SecondaryMap::new(),
            results: SecondaryMap::new(),
            outside: FxHashMap::default(),
            watchers: FxHashMap::default(),
            watching: FxHashSet::default(),
            stale: BTreeSet::new(),
            allocators,
            allocated: FxHashMap::default(),
            makers: SecondaryMap::new(),
            current: None,
            is_first_visit: true,
            cuts,
        };
        solver.run();
        solver.found
    }

    pub fn of(&self, operand: Operand) -> Targets {
        match operand {
            Operand::Var(var) => self.0[var].clone(),
            Operand::Address(object, offset) => smallvec![Target::at(object, offset)],
            Operand::Int(_) | Operand::Constant(_) => Targets::new(),
        }
    }
}

/// An instruction, by its index; the index past the last is the end of the block.
type Position = (Block, usize);

/// Something whose targets can grow.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Var(Var),
    Object(Object),
    Result(Function),
}

struct Solver<'p> {
    functions: &'p PrimaryMap<Function, FunctionData>,
    blocks: &'p PrimaryMap<Block, BlockData>,
    objects: &'p mut PrimaryMap<Object, ObjectData>,
    found: Pointers,
    /// The pointers stored in each object, by the bytes that they went to.
    slots: SecondaryMap<Object, Vec<(Range<i64>, Targets)>>,
    results: SecondaryMap<Function, Targets>,
    /// What the pointer at an offset of an outside object points to.
    outside: FxHashMap<(Object, i64), Object>,
    /// The instructions to look at again when a holder grows.
    watchers: FxHashMap<Holder, SmallVec<[Position; 1]>>,
    watching: FxHashSet<(Holder, Position)>,
    /// The instructions that are yet to be looked at again.
    stale: BTreeSet<Position>,
    allocators: SecondaryMap<Function, bool>,
    /// The object of each call of an allocator, by its result.
    allocated: FxHashMap<Var, Object>,
    /// The function in which each object on the heap is allocated.
    makers: SecondaryMap<Object, Option<Function>>,
    current: Option<Position>,
    is_first_visit: bool,
    cuts: &'p mut Cuts,
}

fn overlap(a: &Range<i64>, b: &Range<i64>) -> bool {
    a.start < b.end && b.start < a.end
}

#[derive(Default)]
struct Growth {
    changed: bool,
    /// Whether a target was forgotten.
    overflowed: bool,
}

/// Adds `new` to `set`.
fn include(set: &mut Targets, new: &[Target], objects: &PrimaryMap<Object, ObjectData>) -> Growth {
    let mut growth = Growth::default();
    for &(mut target) in new {
        let first = set.partition_point(|old| old.object < target.object);
        let siblings = || {
            set[first..]
                .iter()
                .take_while(|old| old.object == target.object)
        };
        if siblings().any(|old| old.includes(target)) {
            continue;
        }
        let count = siblings().count();
        if count >= MAX_OFFSETS {
            let data = &objects[target.object];
            let field = data.field(target.start);
            let in_field =
                |other: &Target| field.contains(&other.start) && other.end <= Some(field.end);
            let all = if siblings().all(in_field) && in_field(&target) {
                field
            } else {
                -UNBOUNDED..UNBOUNDED + 1
            };
            target = Target {
                start: all.start,
                end: Some(all.end),
                ..target
            };
        }
        if count > 0 && target.end.is_some() {
            set.retain(|old| !target.includes(*old));
        }
        if set.len() < MAX_TARGETS {
            set.insert(first, target);
            growth.changed = true;
        } else {
            growth.overflowed = true;
        }
    }
    growth
}

impl Solver<'_> {
    fn run(&mut self) {
        for object in self.objects.keys() {
            for (offset, size, value) in self.objects[object].initial.clone() {
                self.write(
                    object,
                    offset..offset.saturating_add(size),
                    &self.found.of(value),
                );
            }
        }
        for (block, data) in self.blocks.iter() {
            (0..=data.insts.len()).for_each(|index| self.visit((block, index)));
        }
        self.is_first_visit = false;
        while let Some(&first) = self.stale.first() {
            let ahead = self
                .current
                .and_then(|last| self.stale.range((last.0, last.1 + 1)..).next());
            let position = *ahead.unwrap_or(&first);
            self.stale.remove(&position);
            self.visit(position);
        }
    }

    fn watch(&mut self, holder: Holder) {
        let Some(position) = self.current else { return };
        // An instruction names the same variables every time, but may meet new objects.
        let is_new = match holder {
            Holder::Var(_) => self.is_first_visit,
            _ => self.watching.insert((holder, position)),
        };
        if is_new {
            self.watchers.entry(holder).or_default().push(position);
        }
    }

    fn wake(&mut self, holder: Holder, growth: Growth) {
        if let Some((block, _)) = self.current.filter(|_| growth.overflowed) {
            self.cuts.add(Limit::Targets, self.blocks[block].source);
        }
        if !growth.changed {
            return;
        }
        self.stale
            .extend(self.watchers.get(&holder).into_iter().flatten());
    }

    fn get(&mut self, operand: Operand) -> Targets {
        if let Operand::Var(var) = operand {
            self.watch(Holder::Var(var));
        }
        self.found.of(operand)
    }

    fn add(&mut self, var: Var, new: &[Target]) {
        if !new.is_empty() {
            let growth = include(&mut self.found.0[var], new, self.objects);
            self.wake(Holder::Var(var), growth);
        }
    }

    fn pass(&mut self, block: Block, args: &[Targets]) {
        for (&param, arg) in self.blocks[block].params.iter().zip(args) {
            self.add(param, arg);
        }
    }

    fn bytes(&self, target: Target, extent: Extent) -> (Range<i64>, bool) {
        target.bytes(&self.objects[target.object], extent)
    }

    fn read(&mut self, object: Object, bytes: &Range<i64>) -> Vec<(Range<i64>, Targets)> {
        self.watch(Holder::Object(object));
        self.slots[object]
            .iter()
            .filter(|slot| overlap(&slot.0, bytes))
            .cloned()
            .collect()
    }

    fn write(&mut self, object: Object, mut bytes: Range<i64>, new: &[Target]) {
        if new.is_empty() {
            return;
        }
        let slots = &mut self.slots[object];
        if slots.len() >= MAX_SLOTS && slots.iter().all(|slot| slot.0 != bytes) {
            bytes = 0..UNBOUNDED;
        }
        let index = slots
            .iter()
            .position(|slot| slot.0 == bytes)
            .unwrap_or(slots.len());
        if index == slots.len() {
            slots.push((bytes, Targets::new()));
        }
        let growth = include(&mut slots[index].1, new, self.objects);
        self.wake(Holder::Object(object), growth);
    }

    fn visit(&mut self, position: Position) {
        self.current = Some(position);
        let data = &self.blocks[position.0];
        match (data.insts.get(position.1), &data.end) {
            (Some(inst), _) => self.inst(inst),
            (None, End::Jump(to, args)) => {
                let args: Vec<_> = args.iter().map(|&arg| self.get(arg)).collect();
                self.pass(*to, &args);
            }
            (None, &End::Return(value, _)) => {
                let new = self.get(value);
                let growth = include(&mut self.results[data.function], &new, self.objects);
                self.wake(Holder::Result(data.function), growth);
            }
            (None, _) => {}
        }
    }

    fn inst(&mut self, inst: &Inst) {
        match *inst {
            Inst::Compute {
                to, op, ref args, ..
            } => {
                let carriers = match op {
                    Op::Select | Op::Pointing => &args[1..],
                    Op::Mix
                    | Op::Shared
                    | Op::Insert(..)
                    | Op::Slice(_)
                    | Op::Binary(Binary::And) => args,
                    _ => &[],
                };
                for &arg in carriers {
                    let new = self.get(arg);
                    self.add(to, &new);
                }
            }
            Inst::Offset {
                to,
                base,
                bytes,
                ref indices,
            } => {
                let mut new = self.get(base);
                for target in &mut new {
                    *target = target.moved(bytes);
                    if !indices.is_empty() && target.end.is_none() {
                        let field = self.objects[target.object].field(target.start);
                        // Without a type, what comes before the array may be other fields.
                        let is_typed = field.end != UNBOUNDED;
                        target.start = if is_typed {
                            field.start
                        } else {
                            target.start.max(0)
                        };
                        target.end = Some(field.end);
                    }
                }
                self.add(to, &new);
            }
            Inst::Allocate { to, object } => {
                if self.objects[object].storage == Storage::Heap {
                    self.makers[object] = self.current.map(|at| self.blocks[at.0].function);
                }
                self.add(to, &[Target::at(object, 0)]);
            }
            Inst::Load {
                to,
                address,
                extent,
                is_pointer,
            } => self.load(to, address, extent, is_pointer),
            Inst::Store {
                address,
                extent,
                value,
                ..
            } => {
                let new = self.get(value);
                for target in self.get(address) {
                    self.write(target.object, self.bytes(target, extent).0, &new);
                }
            }
            Inst::Copy {
                target,
                source,
                extent,
            } => self.copy(target, source, extent),
            Inst::Collective { .. } => {}
            Inst::Call(ref call) => {
                let args: Vec<_> = call.args.iter().map(|&arg| self.get(arg)).collect();
                for target in self.get(call.callee) {
                    if let Storage::Code(callee) = self.objects[target.object].storage
                        && !self.functions[callee].blocks.is_empty()
                    {
                        self.pass(self.functions[callee].entry(), &args);
                        self.watch(Holder::Result(callee));
                        let results = self.results_of(callee, call.result);
                        self.add(call.result, &results);
                    }
                }
            }
        }
    }

    /// What one call of `callee` returns. What an allocator has made becomes the object of the call.
    fn results_of(&mut self, callee: Function, result: Var) -> Targets {
        let mut results = self.results[callee].clone();
        let Some((caller, _)) = self.current.filter(|_| self.allocators[callee]) else {
            return results;
        };
        for target in &mut results {
            if self.makers[target.object] == Some(callee) {
                let new = || self.objects.push(ObjectData::untyped(Storage::Heap));
                target.object = *self.allocated.entry(result).or_insert_with(new);
                self.makers[target.object] = Some(self.blocks[caller].function);
            }
        }
        results
    }

    fn load(&mut self, to: Var, address: Operand, extent: Extent, is_pointer: bool) {
        if matches!(extent, Extent::Pointee | Extent::Bytes(Operand::Int(..4))) {
            return;
        }
        for target in self.get(address) {
            for (_, new) in self.read(target.object, &self.bytes(target, extent).0) {
                self.add(to, &new);
            }
            if let Storage::Outside(depth @ ..MAX_OUTSIDE_DEPTH) =
                self.objects[target.object].storage
                && is_pointer
            {
                let further = || {
                    self.objects
                        .push(ObjectData::untyped(Storage::Outside(depth + 1)))
                };
                let object = *self
                    .outside
                    .entry((target.object, target.start))
                    .or_insert_with(further);
                self.add(to, &[Target::at(object, 0)]);
            }
        }
    }

    fn copy(&mut self, target: Operand, source: Operand, extent: Extent) {
        let targets = self.get(target);
        for source in self.get(source) {
            let (from, exact_source) = self.bytes(source, extent);
            for (slot, new) in self.read(source.object, &from) {
                for &target in &targets {
                    let (mut to, exact_target) = self.bytes(target, extent);
                    if exact_source && exact_target {
                        let shift = to.start - from.start;
                        to = slot.start.max(from.start) + shift..slot.end.min(from.end) + shift;
                    }
                    self.write(target.object, to, &new);
                }
            }
        }
    }
}
