//! Terms, which stand for what a place holds, and the claims about them.

use crate::error::Fault;
use alloc::vec::Vec;
use hashbrown::HashSet;
use regalloc2::{Allocation, Block, Inst, VReg};

/// What a place holds at some point of the function.
///
/// After `NOTHING` come the defs, by value; then the *inputs*, which are the registers at the head of
/// each root; then those that have a `Source`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Term(pub(crate) u32);

pub(crate) const NOTHING: Term = Term(0);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// At the head of this block, that unit of the frame.
    Unit(u32, u32),
    /// Both units of a slot, or one and all the others.
    Both(Term, Term),
    /// That term, as copied by the edit with this index.
    Copied(Term, u32),
    /// That term, in a place that a safepoint lists. The index counts the listings.
    Listed(Term, u32),
    /// That term, in a place that this safepoint does not list.
    Unlisted(Term, Inst, Allocation),
    /// A constant that an edit makes.
    Made,
    /// A parameter. No place holds this term: what is claimed of it is a unit that holds the value.
    Param(Param),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Param {
    pub block: u32,
    pub index: u32,
    pub value: VReg,
}

/// That `term` is `value`, for the sake of the operand at `origin` in `Output::allocs`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    pub term: Term,
    pub value: VReg,
    pub origin: u32,
}

/// Names that no value has, as there is no fourth class.
const UNNAMED: VReg = VReg::from_bits(u32::MAX);
const NO_VALUE: VReg = VReg::from_bits(u32::MAX - 4);

/// The entry of a parameter has this bit, and the number of its [`Source`].
const PARAM: u32 = 1 << 31;

/// What a second claim about one term costs, in steps. It takes memory, unlike a step.
const EXTRA_STEPS: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct Terms {
    /// By term: the value that it is known to be, or was first claimed to be.
    names: Vec<VReg>,
    /// The later claims, which only a value with two names brings.
    extra: HashSet<(u32, VReg)>,
    pub first_input: u32,
    first_source: u32,
    sources: Vec<Source>,
    /// The claims that are not yet settled.
    open: Vec<Claim>,
    /// While a claim is only tried: those that have been taken from `open`.
    tried: Option<Vec<Claim>>,
}

impl Terms {
    pub fn start(&mut self, num_values: usize, num_inputs: usize) {
        self.names.clear();
        self.names.resize(1 + num_values + num_inputs, UNNAMED);
        self.names[NOTHING.0 as usize] = NO_VALUE;
        self.first_input = 1 + num_values as u32;
        self.first_source = u32::try_from(self.names.len()).expect("terms fit 32 bits");
        self.extra.clear();
        self.sources.clear();
        self.open.clear();
    }

    #[inline]
    pub fn add(&mut self, source: Source) -> Term {
        self.sources.push(source);
        self.names.push(UNNAMED);
        Term(u32::try_from(self.names.len() - 1).expect("terms fit 32 bits"))
    }

    pub fn make(&mut self, constant: VReg) -> Term {
        let term = self.add(Source::Made);
        self.names[term.0 as usize] = constant;
        term
    }

    #[inline]
    pub fn source(&self, term: Term) -> Option<Source> {
        let index = term.0.checked_sub(self.first_source)?;
        Some(self.sources[index as usize])
    }

    /// The term of the def of `value`.
    #[inline]
    pub fn def(value: VReg) -> Term {
        Term(1 + value.vreg() as u32)
    }

    #[inline]
    fn exists(&self, value: VReg) -> bool {
        Self::def(value).0 < self.first_input
    }

    /// Fails unless `value` exists and has no definition so far.
    #[inline]
    pub fn expect_new(&self, value: VReg) -> Result<(), Fault> {
        match self.exists(value) && self.names[Self::def(value).0 as usize] == UNNAMED {
            true => Ok(()),
            false => Err(Fault::NotSsa(value)),
        }
    }

    /// `value` has passed [`Self::expect_new`].
    #[inline]
    pub fn define(&mut self, value: VReg) -> Term {
        self.names[Self::def(value).0 as usize] = value;
        Self::def(value)
    }

    /// [`Self::expect_new`], and then [`Self::define`].
    #[inline(always)]
    pub fn define_new(&mut self, value: VReg) -> Result<Term, Fault> {
        self.expect_new(value).map(|()| self.define(value))
    }

    #[inline]
    pub fn define_param(&mut self, param: Param) -> Result<(), Fault> {
        self.expect_new(param.value)?;
        let entry = VReg::from_bits(PARAM + self.sources.len() as u32);
        self.names[Self::def(param.value).0 as usize] = entry;
        self.add(Source::Param(param));
        Ok(())
    }

    /// If `value` is a parameter: that, and its term.
    #[inline]
    pub fn param(&self, value: VReg) -> Option<(Term, Param)> {
        let names = &self.names[..self.first_input as usize];
        let number = (names.get(Self::def(value).0 as usize)?.bits() as u32).checked_sub(PARAM)?;
        match *self.sources.get(number as usize)? {
            Source::Param(param) if param.value == value => {
                Some((Term(self.first_source + number), param))
            }
            _ => None,
        }
    }

    /// Adds a claim, unless it is known. False if it is plainly wrong.
    #[inline(always)]
    #[must_use]
    pub fn claim(&mut self, term: Term, value: VReg, origin: u32) -> bool {
        let name = &mut self.names[term.0 as usize];
        if *name == value {
            return true;
        } else if *name != UNNAMED {
            return self.claim_again(term, value, origin);
        }
        *name = value;
        self.open.push(Claim {
            term,
            value,
            origin,
        });
        true
    }

    #[cold]
    fn claim_again(&mut self, term: Term, value: VReg, origin: u32) -> bool {
        if self.tried.is_some() && value.vreg() == VReg::MAX {
            // Whatever has been shown to be some value is defined.
            return term != NOTHING;
        } else if term.0 < self.first_input {
            return false;
        } else if self.extra.insert((term.0, value)) {
            self.open.push(Claim {
                term,
                value,
                origin,
            });
        }
        true
    }

    #[inline]
    pub fn next_claim(&mut self) -> Option<Claim> {
        let claim = self.open.pop()?;
        if let Some(tried) = &mut self.tried {
            tried.push(claim);
        }
        Some(claim)
    }

    #[inline]
    pub fn extra_steps(&self) -> usize {
        self.extra.len() * EXTRA_STEPS
    }

    /// Makes one more claim, and takes back all that follows from it unless `settle` succeeds.
    pub fn tentatively(
        &mut self,
        term: Term,
        value: VReg,
        settle: impl FnOnce(&mut Self) -> Result<(), Option<Block>>,
    ) -> Result<(), Option<Block>> {
        self.tried = Some(Vec::new());
        let result = if self.claim(term, value, 0) {
            settle(self)
        } else {
            Err(None)
        };
        let tried = self.tried.take().filter(|_| result.is_err());
        for Claim { term, value, .. } in tried.into_iter().flatten().chain(self.open.drain(..)) {
            if !self.extra.remove(&(term.0, value)) {
                self.names[term.0 as usize] = UNNAMED;
            }
        }
        result
    }
}
