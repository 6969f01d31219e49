//! Follows communicators from where they are made to where they are used, and names the groups
//! of ranks that they hold.
//!
//! Each way of splitting gets one bit of a [`Groups`]; a duplicate keeps its parent's. A
//! communicator of unknown origin is taken to hold every rank.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::catalog::Members;
use super::graph::Edges;
use super::program::{COMM_SELF, COMM_WORLD, Node};
use super::terms::{Op, Term, Terms};

/// A set of groups.
pub type Groups = u128;

/// The threads of an OpenMP team.
pub const TEAM: Groups = 1;
pub const WORLD: Groups = 2;
/// How many bits are left for other groups. Further groups share them.
const SPARE_BITS: usize = Groups::BITS as usize - 2;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Identity {
    #[default]
    Unknown,
    One(Node),
    Several,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Origin {
    groups: Groups,
    identity: Identity,
}

pub struct Communicators {
    origins: SecondaryMap<Node, Origin>,
    /// The bit of each node that makes a group.
    bits: FxHashMap<Node, Groups>,
    /// For each bit, its group and all that are split from it.
    within: [Groups; Groups::BITS as usize],
    /// The colour of each split, and its bit.
    pub colours: Vec<(Node, Groups)>,
    /// Groups of just the ranks that make them. Those have passed the same tests to get there.
    pub self_chosen: Groups,
}

impl Communicators {
    pub fn new(terms: &Terms, users: &Edges<Node>) -> Self {
        let mut this = Self {
            origins: SecondaryMap::new(),
            bits: FxHashMap::default(),
            within: std::array::from_fn(|bit| 1 << bit),
            colours: Vec::new(),
            self_chosen: 0,
        };
        let mut splits = FxHashMap::default();
        for (node, term) in terms.iter() {
            let (members, colour) = match term.op {
                Op::Created(Members::ByColour) if terms.as_int(term.args[1]).is_some() => continue,
                Op::Created(members @ Members::ByColour) => (members, term.args[1]),
                Op::Created(members @ (Members::Subset | Members::Callers)) => (members, node),
                _ => continue,
            };
            let next = 4 << (splits.len() % SPARE_BITS);
            let bit = *splits.entry((term.args[0], colour)).or_insert_with(|| {
                if members == Members::ByColour {
                    this.colours.push((colour, next));
                }
                next
            });
            this.bits.insert(node, bit);
            if members == Members::Callers && splits.len() <= SPARE_BITS {
                this.self_chosen |= bit;
            }
        }

        let mut work: Vec<_> = (0..terms.len()).rev().map(Node::new).collect();
        let mut is_queued = SecondaryMap::with_default(true);
        while let Some(node) = work.pop() {
            is_queued[node] = false;
            if this.update(node, &terms[node]) {
                work.extend(
                    users[node]
                        .iter()
                        .filter(|&&user| !std::mem::replace(&mut is_queued[user], true)),
                );
            }
        }

        this.within[WORLD.trailing_zeros() as usize] = !TEAM;
        for (node, term) in terms.iter().rev() {
            if let Some(&bit) = this.bits.get(&node) {
                let below = this.within(bit);
                each_bit(this.origins[term.args[0]].groups)
                    .for_each(|parent| this.within[parent] |= below);
            }
        }
        this
    }

    /// Works out the origin of `node` from its arguments, and says whether it changed.
    pub fn update(&mut self, node: Node, term: &Term) -> bool {
        let own = |groups| Origin {
            groups,
            identity: Identity::One(node),
        };
        let origin = match term.op {
            Op::Int(COMM_WORLD) | Op::Created(Members::Wider) => own(WORLD),
            Op::Int(COMM_SELF) => own(0),
            Op::Created(_) => own(self.bits.get(&node).copied().unwrap_or_else(|| {
                // Until more is known of a merge, its duplicate must not count as the world.
                self.origins[term.args[0]].groups
            })),
            Op::Select | Op::Merge | Op::Mix | Op::Shared | Op::Slice(_) | Op::Insert(..) => {
                let inputs = term.args.iter().skip(usize::from(term.op == Op::Select));
                inputs
                    .map(|&arg| self.origins[arg])
                    .fold(Origin::default(), Origin::join)
            }
            _ => return false,
        };
        std::mem::replace(&mut self.origins[node], origin) != origin
    }

    /// The groups that `node` is known to hold, which are none if it is not a communicator.
    pub fn known_groups(&self, node: Node) -> Groups {
        self.origins[node].groups
    }

    /// The groups that take part in a collective on `comm`.
    pub fn groups(&self, comm: Node, terms: &Terms) -> Groups {
        match self.origins[comm] {
            Origin {
                identity: Identity::One(one),
                ..
            } if terms.as_int(one) == Some(COMM_SELF) => 0,
            Origin { groups: 0, .. } => WORLD,
            Origin { groups, .. } => groups,
        }
    }

    /// `groups`, and all that are split from them.
    pub fn within(&self, groups: Groups) -> Groups {
        each_bit(groups).fold(0, |all, bit| all | self.within[bit])
    }

    /// One node for all that are known to be the same communicator.
    pub fn canonical(&self, comm: Node) -> Node {
        match self.origins[comm].identity {
            Identity::One(one) => one,
            _ => comm,
        }
    }
}

impl Origin {
    fn join(self, other: Self) -> Self {
        let identity = match (self.identity, other.identity) {
            (known, Identity::Unknown) | (Identity::Unknown, known) => known,
            (a, b) if a == b => a,
            _ => Identity::Several,
        };
        Self {
            groups: self.groups | other.groups,
            identity,
        }
    }
}

fn each_bit(groups: Groups) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(groups), |rest| Some(rest & rest.wrapping_sub(1)));
    rests
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}
