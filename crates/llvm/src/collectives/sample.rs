//! Relates conditions by trying them on sample ranks and sizes.
//!
//! The optimiser rewrites `rank % 2` as `rank & 1`, and users test `rank < 2` after splitting by
//! `rank / 2`, so comparing expressions is not enough. The samples are fixed, and lie around the
//! constants in the expressions. A case that no sample shows at all is never ruled out.

use super::op::{self, Op};
use super::program::Node;
use super::terms::Terms;

/// A larger expression is not sampled.
const MAX_NODES: usize = 96;
const SAMPLES: usize = 400;
/// Sizes and other values up to this are always tried.
const SMALL: i64 = 9;
/// A larger constant is a handle or a mask, not a rank.
const MAX_RANK: i64 = 1 << 24;

/// SplitMix64, always from the same seed.
#[derive(Default)]
pub struct Random(u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

/// Some expressions, down to the nodes that are not arithmetic: their variables.
pub struct Formula<'t> {
    terms: &'t Terms,
    /// In order, so each follows its arguments.
    nodes: Vec<Node>,
}

impl<'t> Formula<'t> {
    pub fn new(terms: &'t Terms, roots: &[Node]) -> Option<Self> {
        Self::down_to(terms, roots, None)
    }

    /// Does not look below `floor`. Such a formula only serves to list its variables.
    pub fn down_to(terms: &'t Terms, roots: &[Node], floor: Option<Node>) -> Option<Self> {
        let (mut nodes, mut work) = (Vec::new(), roots.to_vec());
        while let Some(node) = work.pop() {
            if let (Err(index), true) = (nodes.binary_search(&node), Some(node) != floor) {
                nodes.insert(index, node);
                if terms[node].op.is_arithmetic() {
                    work.extend(&terms[node].args);
                }
            }
            if nodes.len() > MAX_NODES {
                return None;
            }
        }
        Some(Self { terms, nodes })
    }

    pub fn variables(&self) -> impl Iterator<Item = Node> {
        self.nodes
            .iter()
            .copied()
            .filter(|&node| !self.terms[node].op.is_arithmetic())
    }

    /// All its nodes, each after its arguments.
    pub fn into_nodes(self) -> Vec<Node> {
        self.nodes
    }

    pub fn has_rank(&self) -> bool {
        self.variables().any(|node| self.terms[node].op == Op::Rank)
    }

    /// `labels` are further constants of interest.
    pub fn sampler(self, labels: impl Iterator<Item = i64>) -> Sampler<'t> {
        let constants = self
            .nodes
            .iter()
            .filter_map(|&node| self.terms.as_int(node))
            .chain(labels);
        let large = constants
            .filter(|constant| (SMALL - 1..MAX_RANK).contains(constant))
            .take(MAX_NODES);
        let around = large.flat_map(|c| [c - 1, c, c + 1, 2 * c + 1]);
        let pool = (0..=SMALL).chain(around).collect();
        let values = vec![None; self.nodes.len()];
        Sampler {
            formula: self,
            pool,
            values,
            sizes: Vec::new(),
            random: Random::default(),
        }
    }
}

pub struct Sampler<'t> {
    formula: Formula<'t>,
    /// The values that variables take.
    pool: Vec<i64>,
    /// The value of each node of the formula; None where it is undefined.
    values: Vec<Option<i64>>,
    /// The size of each communicator in this sample.
    sizes: Vec<(Node, i64)>,
    random: Random,
}

impl Sampler<'_> {
    pub fn value(&self, node: Node) -> Option<i64> {
        self.values[self.formula.nodes.binary_search(&node).ok()?]
    }

    fn size(&mut self, comm: Node) -> i64 {
        if let Some(known) = self.sizes.iter().find(|known| known.0 == comm) {
            return known.1;
        }
        self.sizes.push((comm, self.random.pick(&self.pool).max(1)));
        self.sizes[self.sizes.len() - 1].1
    }

    /// Draws new ranks and, unless `only_ranks`, new values for all other variables.
    fn draw(&mut self, only_ranks: bool) {
        if !only_ranks {
            self.sizes.clear();
        }
        for index in 0..self.values.len() {
            let term = &self.formula.terms[self.formula.nodes[index]];
            self.values[index] = match term.op {
                op if op.is_arithmetic() => {
                    let (mut args, mut is_defined) = ([0; 3], true);
                    for (slot, &arg) in args.iter_mut().zip(&term.args) {
                        let value = self.value(arg);
                        is_defined &= value.is_some();
                        *slot = value.unwrap_or(0);
                    }
                    op::apply(op, term.bits, &args[..term.args.len().min(3)]).filter(|_| is_defined)
                }
                Op::Rank => Some(self.random.pick(&self.pool) % self.size(term.args[0])),
                _ if only_ranks => continue,
                Op::Size => Some(self.size(term.args[0])),
                // Half of all flags are false, and a few numbers are negative.
                _ => Some(match self.random.below(8) {
                    0..2 => 0,
                    2 => -1,
                    _ => op::wrap(self.random.pick(&self.pool), term.bits),
                }),
            };
        }
    }

    /// Shows `look` one sample after another, until it returns false.
    pub fn each(&mut self, mut look: impl FnMut(&Self) -> bool) {
        for _ in 0..SAMPLES {
            self.draw(false);
            if !look(self) {
                return;
            }
        }
    }
}

/// Whether ranks that give `MPI_Comm_split` the same `colour` always get the same `value`, as long
/// as they differ in nothing but their rank.
pub fn follows_colour(terms: &Terms, value: Node, colour: Node) -> bool {
    let Some(formula) = Formula::new(terms, &[value, colour]) else {
        return false;
    };
    let mut sampler = formula.sampler(std::iter::empty());
    let mut ever_differs = false;
    for _ in 0..SAMPLES {
        let [a, b] = [false, true].map(|only_ranks| {
            sampler.draw(only_ranks);
            (sampler.value(value), sampler.value(colour))
        });
        // A negative colour is `MPI_UNDEFINED`, which puts the rank in no communicator.
        if a.0 != b.0 && a.1 == b.1 && a.1 >= Some(0) {
            return false;
        }
        ever_differs |= a.0 != b.0;
    }
    ever_differs
}
