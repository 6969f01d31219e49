//! Follows communicators from where they are made to where they are used, and names the groups
//! of ranks that they hold.
//!
//! Each way of splitting gets one bit of a [`Groups`]; a duplicate keeps its parent's. A
//! communicator of unknown origin is taken to hold every rank.
//!
//! A variable may hold one communicator or another, and `MPI_COMM_NULL` on the ranks that are left
//! out. The world disagrees on whether it is null, and the variable may hold the world. Yet those
//! who hold a communicator in it always agree. So such a *handle* gets a bit too, which stands for
//! the members of whatever it holds. A value bears on a collective only if it varies in one of the
//! communicator's groups, and also in each handle that the communicator has come through.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::catalog::{GROUP_EMPTY, Members};
use super::graph::Edges;
use super::limits::Limit;
use super::op::Op;
use super::program::{COMM_NULL, COMM_SELF, COMM_WORLD, Node, UNDEFINED};
use super::terms::{Term, Terms};

/// A set of groups and handles.
pub type Groups = u128;

/// The threads of an OpenMP team.
pub const TEAM: Groups = 1;
pub const WORLD: Groups = 2;
/// How many bits there are for other groups, and then for handles. Further ones share them.
const GROUP_BITS: usize = 86;
const HANDLE_BITS: usize = 40;
pub const HANDLES: Groups = !0 << (2 + GROUP_BITS);
/// How many nodes of a colour are searched for `MPI_UNDEFINED`.
const MAX_COLOUR_NODES: usize = 64;

/// Who takes part in some collectives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Audience {
    pub groups: Groups,
    /// The handles through which all of their communicators have come.
    pub handles: Groups,
}

impl Default for Audience {
    fn default() -> Self {
        Self {
            groups: 0,
            handles: HANDLES,
        }
    }
}

impl Audience {
    pub fn union(self, other: Self) -> Self {
        Self {
            groups: self.groups | other.groups,
            handles: self.handles & other.handles,
        }
    }

    /// Those of its groups that disagree on a value which varies in `varies`.
    pub fn divided(self, varies: Groups) -> Groups {
        if self.handles & !varies == 0 {
            self.groups & varies
        } else {
            0
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Identity {
    #[default]
    Unknown,
    One(Node),
    Several,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Origin {
    /// The groups that it may hold.
    groups: Groups,
    /// Those among them that leave some ranks with `MPI_COMM_NULL`.
    partial: Groups,
    /// Whether it may hold an intercommunicator, which is taken to span the world when it agrees.
    is_wide: bool,
    /// Whether it may be the constant `MPI_COMM_NULL`.
    holds_null: bool,
    identity: Identity,
}

pub struct Communicators {
    origins: SecondaryMap<Node, Origin>,
    /// The bit of each node that makes a group.
    bits: FxHashMap<Node, Groups>,
    /// The handles that each communicator has come through, its own among them.
    handles: FxHashMap<Node, Groups>,
    /// For each bit, its group and all that are split from it.
    within: [Groups; Groups::BITS as usize],
    /// The groups that are split from a handle, after the handles that their parent has come through.
    offspring: Vec<(Groups, Groups)>,
    /// The colour of each split, and its bit.
    pub colours: Vec<(Node, Groups)>,
    /// Groups of just the ranks that make them. Those have passed the same tests to get there.
    pub self_chosen: Groups,
    /// The nodes that had to share a bit.
    pub crowded: Vec<(Limit, Node)>,
}

/// The arguments that a node passes on, if it only carries a communicator that was made elsewhere.
pub fn carried(term: &Term) -> &[Node] {
    match term.op {
        Op::Select => &term.args[1..],
        Op::Merge | Op::Mix | Op::Shared | Op::Slice(_) | Op::Insert(..) => &term.args,
        _ => &[],
    }
}

/// Whether the call that makes `comm` may give some ranks `MPI_COMM_NULL`.
pub fn leaves_some_out(terms: &Terms, comm: Node) -> bool {
    let Op::Created(members @ (Members::ByColour | Members::Subset | Members::Callers)) =
        terms[comm].op
    else {
        return false;
    };
    let (parent, colour) = (terms[comm].args[0], terms[comm].args[1]);
    // A colour that only one group of an intercommunicator gives makes no communicator.
    if members == Members::ByColour
        && terms[parent].op == Op::Created(Members::Wider)
        && terms.as_int(colour).is_none()
    {
        return true;
    }
    let mut work = vec![colour];
    for _ in 0..MAX_COLOUR_NODES {
        let Some(node) = work.pop() else { break };
        let term = &terms[node];
        match term.op {
            Op::Int(UNDEFINED | GROUP_EMPTY) => return true,
            // A list of as many ranks as there are only reorders them.
            Op::Subgroup if term.args.get(1).is_none_or(|&n| terms[n].op != Op::Size) => {
                return true;
            }
            _ => work.extend(carried(term).iter().take(MAX_COLOUR_NODES)),
        }
    }
    false
}

/// Runs `update` on `nodes`, and again on the users of each for which it reports a change.
fn settle(
    nodes: impl DoubleEndedIterator<Item = Node>,
    users: &Edges<Node>,
    mut update: impl FnMut(Node) -> bool,
) {
    let (mut work, mut is_queued) = (nodes.rev().collect::<Vec<_>>(), SecondaryMap::new());
    work.iter().for_each(|&node| is_queued[node] = true);
    while let Some(node) = work.pop() {
        is_queued[node] = false;
        if update(node) {
            work.extend(
                users[node]
                    .iter()
                    .filter(|&&user| !std::mem::replace(&mut is_queued[user], true)),
            );
        }
    }
}

impl Communicators {
    /// `is_tested` says whether a branch switches on a node.
    pub fn new(terms: &Terms, users: &Edges<Node>, is_tested: impl Fn(Node) -> bool) -> Self {
        let mut this = Self {
            origins: SecondaryMap::new(),
            bits: FxHashMap::default(),
            handles: FxHashMap::default(),
            within: std::array::from_fn(|bit| 1 << bit),
            offspring: Vec::new(),
            colours: Vec::new(),
            self_chosen: 0,
            crowded: Vec::new(),
        };
        this.name_groups(terms);
        let is_source = |&node: &Node| {
            matches!(
                terms[node].op,
                Op::Created(_) | Op::Freed | Op::Int(COMM_WORLD | COMM_SELF | COMM_NULL)
            )
        };
        let sources = (0..terms.len()).map(Node::new).filter(is_source);
        settle(sources, users, |node| this.update_origin(terms, node));
        this.name_handles(terms, users, is_tested);

        this.within[WORLD.trailing_zeros() as usize] = !TEAM;
        for (node, term) in terms
            .iter()
            .rev()
            .filter(|(_, term)| term.op != Op::Created(Members::Wider))
        {
            if let Some(&bit) = this.bits.get(&node) {
                let (below, handles) = (this.within(bit), this.handles(node));
                if handles != 0 && this.crowded.is_empty() {
                    this.offspring.push((handles, below));
                }
                each_bit(this.origins[term.args[0]].groups)
                    .for_each(|parent| this.within[parent] |= below);
            }
        }
        this
    }

    fn name_groups(&mut self, terms: &Terms) {
        let mut splits = FxHashMap::default();
        for (node, term) in terms.iter() {
            let Op::Created(members) = term.op else {
                continue;
            };
            let has_colour = matches!(members, Members::ByColour | Members::Wider);
            let key = match members {
                _ if has_colour && terms.as_int(term.args[1]).is_some() => continue,
                Members::ByColour | Members::Wider => term.args[1],
                Members::Subset | Members::Callers => node,
                Members::Duplicate | Members::Reordered | Members::Grid | Members::Graph => {
                    continue;
                }
            };
            let (count, next) = (splits.len(), 4 << (splits.len() % GROUP_BITS));
            let bit = *splits.entry((term.args[0], key)).or_insert_with(|| {
                self.colours.extend(has_colour.then_some((key, next)));
                self.crowded
                    .extend((count >= GROUP_BITS).then_some((Limit::Splits, node)));
                next
            });
            self.bits.insert(node, bit);
            if members == Members::Callers && splits.len() <= GROUP_BITS {
                self.self_chosen |= bit;
            }
        }
    }

    fn name_handles(
        &mut self,
        terms: &Terms,
        users: &Edges<Node>,
        is_tested: impl Fn(Node) -> bool,
    ) {
        let has_members = |&node: &Node| self.origins[node].groups != 0;
        let nodes: Vec<_> = (0..terms.len())
            .map(Node::new)
            .filter(has_members)
            .collect();
        let mut own = FxHashMap::default();
        for &node in &nodes {
            let origin = self.origins[node];
            let may_be_null =
                origin.holds_null || origin.partial != 0 && origin.identity == Identity::Several;
            let is_used = || {
                is_tested(node)
                    || users[node]
                        .iter()
                        .any(|&user| carried(&terms[user]).is_empty())
            };
            if may_be_null && !carried(&terms[node]).is_empty() && is_used() {
                self.crowded
                    .extend((own.len() >= HANDLE_BITS).then_some((Limit::Handles, node)));
                own.insert(node, 4 << (GROUP_BITS + own.len() % HANDLE_BITS));
            }
        }
        if own.is_empty() {
            return;
        }
        // A merge has come through what all its inputs have, so the sets start full and shrink.
        self.handles = nodes.iter().map(|&node| (node, HANDLES)).collect();
        settle(nodes.into_iter(), users, |node| {
            let handles = self.inherited_handles(&terms[node]) | own.get(&node).unwrap_or(&0);
            let known = self.handles.get_mut(&node);
            known.is_some_and(|known| std::mem::replace(known, handles) != handles)
        });
    }

    fn inherited_handles(&self, term: &Term) -> Groups {
        let inputs = match term.op {
            Op::Created(Members::Wider | Members::Callers) => &[],
            Op::Created(_) => &term.args[..1],
            _ => carried(term),
        };
        let inputs = inputs
            .iter()
            .filter(|&&input| self.origins[input].groups != 0);
        inputs
            .map(|&input| self.handles(input))
            .reduce(|a, b| a & b)
            .unwrap_or(0)
    }

    /// Takes in a node that is newer than all its arguments.
    pub fn add(&mut self, terms: &Terms, node: Node) {
        if self.update_origin(terms, node) {
            self.handles
                .insert(node, self.inherited_handles(&terms[node]));
        }
    }

    /// Works out the origin of `node` from its arguments, and says whether it changed.
    fn update_origin(&mut self, terms: &Terms, node: Node) -> bool {
        let (term, bit) = (&terms[node], || self.bits.get(&node).copied());
        let own = |groups| Origin {
            groups,
            identity: Identity::One(node),
            ..Origin::default()
        };
        let origin = match term.op {
            Op::Int(COMM_WORLD) => own(WORLD),
            Op::Int(COMM_SELF) => own(0),
            Op::Int(COMM_NULL) | Op::Freed => Origin {
                holds_null: true,
                ..Origin::default()
            },
            Op::Created(Members::Wider) => Origin {
                is_wide: true,
                ..own(bit().unwrap_or(WORLD))
            },
            Op::Created(_) => {
                // Until more is known of a merge, its duplicate must not count as the world.
                let parent = self.origins[term.args[0]];
                Origin {
                    partial: bit().filter(|_| leaves_some_out(terms, node)).unwrap_or(0),
                    is_wide: parent.is_wide && bit().is_none(),
                    ..own(bit().unwrap_or(parent.groups))
                }
            }
            _ => carried(term)
                .iter()
                .map(|&arg| self.origins[arg])
                .fold(Origin::default(), Origin::join),
        };
        self.origins[node] != origin && {
            self.origins[node] = origin;
            true
        }
    }

    /// The groups that `node` is known to hold, which are none if it is not a communicator.
    pub fn known_groups(&self, node: Node) -> Groups {
        self.origins[node].groups
    }

    /// Whether `node` is known to hold a communicator, or `MPI_COMM_NULL`.
    pub fn is_communicator(&self, node: Node) -> bool {
        self.origins[node] != Origin::default()
    }

    pub fn holds_null(&self, node: Node) -> bool {
        self.origins[node].holds_null
    }

    /// The groups that `node` may hold on some ranks while it is null on others.
    pub fn partial_groups(&self, node: Node) -> Groups {
        self.origins[node].partial
    }

    pub fn handles(&self, node: Node) -> Groups {
        self.handles.get(&node).copied().unwrap_or(0)
    }

    /// The handles and groups whose members all hold the same in `node`, unless it is torn.
    pub fn settled(&self, node: Node) -> Groups {
        let handles = self.handles(node);
        if handles == 0 {
            return 0;
        }
        let split = self
            .offspring
            .iter()
            .filter(|entry| handles & !entry.0 == 0);
        split.fold(handles, |all, entry| {
            all | entry.1 & !self.known_groups(node)
        })
    }

    /// Who takes part in a collective on `comm`.
    pub fn audience(&self, comm: Node, terms: &Terms) -> Audience {
        let groups = match self.origins[comm] {
            Origin {
                identity: Identity::One(one),
                ..
            } if self.is_alone(one, terms) => 0,
            Origin { groups: 0, .. } => WORLD,
            Origin { groups, .. } => groups,
        };
        Audience {
            groups,
            handles: self.handles(comm),
        }
    }

    /// Whether `comm` is `MPI_COMM_SELF`, or made from it.
    fn is_alone(&self, comm: Node, terms: &Terms) -> bool {
        let made_from = |&comm: &Node| match terms[comm].op {
            Op::Created(Members::Wider | Members::Callers) => None,
            Op::Created(_) => Some(terms[comm].args[0]),
            _ => None,
        };
        let mut line = std::iter::successors(Some(comm), made_from).take(3);
        line.any(|comm| terms.as_int(comm) == Some(COMM_SELF))
    }

    /// The groups and handles that agree on the size of `comm`, and on what it has agreed on.
    pub fn agreeing(&self, comm: Node, terms: &Terms) -> Groups {
        let Audience { groups, handles } = self.audience(comm, terms);
        self.within(if self.origins[comm].is_wide {
            WORLD
        } else {
            groups
        }) | handles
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
            partial: self.partial | other.partial,
            is_wide: self.is_wide | other.is_wide,
            holds_null: self.holds_null | other.holds_null,
            identity,
        }
    }
}

pub fn each_bit(groups: Groups) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(groups), |rest| Some(rest & rest.wrapping_sub(1)));
    rests
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}
