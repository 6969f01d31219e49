//! The values of the program, as one graph in which equal expressions are one node.
//!
//! Making a node simplifies it. Constants fold; so does a comparison that `0 <= rank < size`
//! decides; and a slice of a packed structure becomes the field that was put there. The arguments
//! of a node are older than it, except for those of a [`Op::Merge`].

use std::ops::Index;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::catalog::{COMM_NULL, Members};
use super::entities::Node;
use super::op::{self, Binary, Op, Relation, wrap};

/// How deep a simplification looks. Packing a structure takes about three levels for each field.
const LOOK_DEPTH: u32 = 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub op: Op,
    /// The width; 0 where it is not known.
    pub bits: u32,
    pub args: SmallVec<[Node; 3]>,
}

#[derive(Default)]
pub struct Terms {
    nodes: PrimaryMap<Node, Term>,
    known: FxHashMap<Term, Node>,
}

impl Index<Node> for Terms {
    type Output = Term;

    fn index(&self, node: Node) -> &Term {
        &self.nodes[node]
    }
}

impl Terms {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Node, &Term)> {
        self.nodes.iter()
    }

    pub fn int(&mut self, value: i64) -> Node {
        self.intern(Op::Int(value), 0, &[])
    }

    pub fn as_int(&self, node: Node) -> Option<i64> {
        match self[node].op {
            Op::Int(value) => Some(value),
            Op::Freed => Some(COMM_NULL),
            _ => None,
        }
    }

    /// A merge without inputs yet.
    pub fn merge(&mut self) -> Node {
        self.intern(Op::Merge, 0, &[])
    }

    pub fn add_input(&mut self, merge: Node, input: Node) {
        let args = &mut self.nodes[merge].args;
        if input != merge && args.last() != Some(&input) {
            args.push(input);
        }
    }

    pub fn mix(&mut self, args: &[Node]) -> Node {
        self.intern(Op::Mix, 0, args)
    }

    /// The node for exactly this term, not simplified.
    pub fn intern(&mut self, op: Op, bits: u32, args: &[Node]) -> Node {
        let term = Term {
            op,
            bits,
            args: args.into(),
        };
        if op.is_unique() {
            return self.nodes.push(term);
        }
        *self
            .known
            .entry(term)
            .or_insert_with_key(|term| self.nodes.push(term.clone()))
    }

    pub fn make(&mut self, op: Op, bits: u32, args: &[Node]) -> Node {
        self.simplify(op, bits, args)
            .unwrap_or_else(|| self.intern(op, bits, args))
    }

    fn simplify(&mut self, op: Op, bits: u32, args: &[Node]) -> Option<Node> {
        // Folding would turn a freed communicator into a plain number.
        match (op, args) {
            (Op::Freed, _) => return None,
            (Op::Select, &[_, a, b]) if a == b => return Some(a),
            (Op::Select, &[test, a, b]) => {
                return Some(if self.as_int(test)? != 0 { a } else { b });
            }
            _ => {}
        }
        let ints: Option<SmallVec<[i64; 3]>> = args.iter().map(|&arg| self.as_int(arg)).collect();
        if let Some(value) = ints.and_then(|ints| op::apply(op, bits, &ints)) {
            return Some(self.int(value));
        }
        match (op, args) {
            (Op::Pointing, &[value, _]) => Some(value),
            (Op::Slice(from), &[whole]) => Some(self.slice(whole, from, bits, LOOK_DEPTH)),
            (Op::Binary(Binary::SignedRem), &[a, b]) if self.is_rank_and_size(a, b) => Some(a),
            (Op::Binary(Binary::SignedDiv), &[a, b]) if self.is_rank_and_size(a, b) => {
                Some(self.int(0))
            }
            (Op::Binary(binary), &[a, b]) => self.identity(binary, a, b),
            (Op::Compare(relation), &[a, b]) => {
                let holds = self.decide(relation, a, b)?;
                Some(self.int(-i64::from(holds)))
            }
            (Op::Rank | Op::Size, &[comm]) => {
                let Term { op: made, args, .. } = &self[comm];
                let parent = (*made == Op::Created(Members::Duplicate)).then(|| args[0])?;
                Some(self.intern(op, bits, &[parent]))
            }
            (Op::Created(_), &[parent, colour]) => {
                // A chain of duplicates has one parent, so that `Rank` need not follow it.
                let Term { op: made, args, .. } = &self[parent];
                let first = (*made == Op::Created(Members::Duplicate)).then(|| args[0])?;
                Some(self.intern(op, bits, &[first, colour]))
            }
            (Op::Shared, &[value]) => {
                let same_in_all_threads = matches!(
                    self[value].op,
                    Op::Address(..)
                        | Op::Rank
                        | Op::Size
                        | Op::Shared
                        | Op::Agreed(_)
                        | Op::Created(_)
                );
                same_in_all_threads.then_some(value)
            }
            _ => None,
        }
    }

    fn is_rank_and_size(&self, a: Node, b: Node) -> bool {
        (self[a].op, self[b].op) == (Op::Rank, Op::Size) && self[a].args == self[b].args
    }

    fn identity(&self, binary: Binary, a: Node, b: Node) -> Option<Node> {
        use Binary::{Add, And, Mul, Or, Sub, Xor};
        match (binary, self.as_int(a), self.as_int(b)) {
            (Add | Sub | Or | Xor, _, Some(0)) | (And, _, Some(-1)) | (Mul, _, Some(1)) => Some(a),
            (Add | Or | Xor, Some(0), _) | (And, Some(-1), _) | (Mul, Some(1), _) => Some(b),
            (And | Mul, Some(0), _) | (Or, Some(-1), _) => Some(a),
            (And | Mul, _, Some(0)) | (Or, _, Some(-1)) => Some(b),
            _ => None,
        }
    }

    /// `bits` bits of `whole`, from bit `from` up.
    fn slice(&mut self, whole: Node, from: u32, bits: u32, depth: u32) -> Node {
        if from == 0 && self[whole].bits == bits {
            return whole;
        }
        let found = depth
            .checked_sub(1)
            .and_then(|depth| self.unpack(whole, from, bits, depth));
        found.unwrap_or_else(|| self.intern(Op::Slice(from), bits, &[whole]))
    }

    fn unpack(&mut self, whole: Node, from: u32, bits: u32, depth: u32) -> Option<Node> {
        let Term {
            op,
            bits: width,
            args,
        } = self[whole].clone();
        let to = from.checked_add(bits)?;
        let shift = args
            .get(1)
            .and_then(|&by| u32::try_from(self.as_int(by)?).ok());
        // The whole of a part is that part, whether or not its node knows its width.
        let mut part = |node, start: u32, size: u32| match from - start {
            0 if size == bits => node,
            from => self.slice(node, from, bits, depth),
        };
        Some(match op {
            Op::Int(value) => self.int(wrap(value >> from.min(63), bits)),
            Op::Slice(start) => self.slice(args[0], start.checked_add(from)?, bits, depth),
            Op::Insert(start, size) if start <= from && to - start <= size => {
                part(args[1], start, size)
            }
            Op::Insert(start, size) if to <= start || start.saturating_add(size) <= from => {
                part(args[0], 0, 0)
            }
            Op::ZeroExtend(size) | Op::SignExtend(size) if to <= size => part(args[0], 0, size),
            Op::ZeroExtend(size) if size <= from => self.int(0),
            Op::Binary(Binary::ShiftLeft) if to <= shift? => self.int(0),
            Op::Binary(Binary::ShiftLeft) if shift? <= from => part(args[0], shift?, 0),
            Op::Binary(Binary::ShiftRight | Binary::SignedShiftRight)
                if to.checked_add(shift?)? <= width =>
            {
                self.slice(args[0], from + shift?, bits, depth)
            }
            Op::Binary(Binary::And | Binary::Or) if width >= 64 => {
                let halves = [part(args[0], 0, 0), part(args[1], 0, 0)];
                self.make(op, bits, &halves)
            }
            _ => return None,
        })
    }

    /// Whether `a relation b` holds, if that is the same for every rank and size.
    fn decide(&self, relation: Relation, a: Node, b: Node) -> Option<bool> {
        if a == b {
            return Some(relation.holds(0, 0));
        }
        if let (Op::Address(x, 0), Op::Address(y, 0), Relation::Equal) =
            (self[a].op, self[b].op, relation)
        {
            return Some(x == y);
        }
        // We take it that no allocation fails.
        if let (Op::Address(..), Op::Int(0), Relation::Equal | Relation::Unequal) =
            (self[a].op, self[b].op, relation)
        {
            return Some(relation == Relation::Unequal);
        }
        let mut comm = None;
        let left = self.linear(a, &mut comm, LOOK_DEPTH / 2)?;
        let right = self.linear(b, &mut comm, LOOK_DEPTH / 2)?;
        relation.for_all_ranks(left, right)
    }

    /// `node` as the factors of rank, size and 1, where rank and size are those of `comm`:
    /// a communicator or, if that is none, the team of threads.
    fn linear(&self, node: Node, comm: &mut Option<Option<Node>>, depth: u32) -> Option<[i64; 3]> {
        let Term { op, args, .. } = &self[node];
        let depth = depth.checked_sub(1)?;
        match *op {
            Op::Int(value) => Some([0, 0, i32::try_from(value).ok()?.into()]),
            Op::Rank | Op::Size | Op::ThreadNumber | Op::TeamSize
                if *comm.get_or_insert(args.first().copied()) != args.first().copied() =>
            {
                None
            }
            Op::Rank | Op::ThreadNumber => Some([1, 0, 0]),
            Op::Size | Op::TeamSize => Some([0, 1, 0]),
            Op::SignExtend(32..) => self.linear(args[0], comm, depth),
            Op::ZeroExtend(32..) => self
                .linear(args[0], comm, depth)
                .filter(|&form| op::never_negative(form)),
            Op::Binary(binary @ (Binary::Add | Binary::Sub)) => {
                let sign = if binary == Binary::Add { 1 } else { -1 };
                let (a, b) = (
                    self.linear(args[0], comm, depth)?,
                    self.linear(args[1], comm, depth)?,
                );
                Some([0, 1, 2].map(|i| a[i] + sign * b[i]))
            }
            _ => None,
        }
    }
}
