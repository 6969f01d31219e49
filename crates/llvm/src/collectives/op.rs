//! The operations that values are made by. LLVM's integer ones are computed on values of up to 64
//! bits, which are kept sign-extended.

use super::catalog::{COMM_NULL, Members};
use super::entities::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Int(i64),
    /// `MPI_COMM_NULL`, as freeing a communicator leaves it.
    Freed,
    Address(Object, i64),
    Constant(u32),
    Binary(Binary),
    Compare(Relation),
    /// Widens from this many bits.
    ZeroExtend(u32),
    SignExtend(u32),
    /// The bits from this one up.
    Slice(u32),
    /// The first argument, with the second in place of the given first bit and number of bits.
    Insert(u32, u32),
    Select,
    /// Some function of the arguments, named by the number.
    Function(u64),
    /// Holds any of the arguments, or something computed from them.
    Mix,
    /// Computed from the arguments and from hidden state that all ranks share.
    Unknown,
    /// One of the arguments, chosen by the path taken.
    Merge,
    /// The caller's rank in, and the size of, the argument.
    Rank,
    Size,
    /// Differs from rank to rank.
    PerRank,
    /// Differs from thread to thread.
    PerThread,
    /// What `omp_get_thread_num` and `omp_get_num_threads` return.
    ThreadNumber,
    TeamSize,
    /// The first argument, as a pointer to what the second points to.
    Pointing,
    /// The argument, read from memory that the threads of a team share.
    Shared,
    /// The data that the collective of this colour leaves on every rank of the argument.
    Agreed(u32),
    /// Numbers whose product is the first argument, as `MPI_Dims_create` gives them.
    Factors,
    /// A group of MPI with some of the ranks of the first argument.
    Subgroup,
    /// A new communicator, or a persistent collective. The arguments are the parent and what picks
    /// the members: a colour, which is negative for those left out, or a group.
    Created(Members),
}

impl Op {
    /// Whether two nodes with this operation and equal arguments may still differ.
    pub fn is_unique(self) -> bool {
        matches!(
            self,
            Self::Unknown
                | Self::Merge
                | Self::PerRank
                | Self::PerThread
                | Self::Agreed(_)
                | Self::Created(_)
        )
    }

    /// Whether [`apply`] can compute it.
    pub fn is_arithmetic(self) -> bool {
        matches!(
            self,
            Self::Int(_)
                | Self::Freed
                | Self::Binary(_)
                | Self::Compare(_)
                | Self::ZeroExtend(_)
                | Self::SignExtend(_)
                | Self::Slice(_)
                | Self::Select
                | Self::Shared
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    SignedDiv,
    Rem,
    SignedRem,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    SignedShiftRight,
    Min,
    Max,
}

/// `>` and `>=` are these with their operands swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    Unequal,
    Less,
    AtMost,
    UnsignedLess,
    UnsignedAtMost,
}

impl Relation {
    pub fn holds(self, a: i64, b: i64) -> bool {
        match self {
            Self::Equal => a == b,
            Self::Unequal => a != b,
            Self::Less => a < b,
            Self::AtMost => a <= b,
            Self::UnsignedLess => (a as u64) < b as u64,
            Self::UnsignedAtMost => a as u64 <= b as u64,
        }
    }

    /// Decides the relation between two sums of rank, size and 1, given by their factors, if the
    /// answer is the same whenever `0 <= rank < size`.
    pub fn for_all_ranks(self, a: [i64; 3], b: [i64; 3]) -> Option<bool> {
        let exceeds = |x: [i64; 3], y: [i64; 3], by| {
            never_negative([x[0] - y[0], x[1] - y[1], x[2] - y[2] - by])
        };
        let unsigned = matches!(self, Self::UnsignedLess | Self::UnsignedAtMost);
        if unsigned && !(never_negative(a) && never_negative(b)) {
            return None;
        }
        let (may_be_less, may_be_greater) = (!exceeds(a, b, 0), !exceeds(b, a, 0));
        let may_be_equal = !exceeds(a, b, 1) && !exceeds(b, a, 1);
        let cases = [(may_be_less, 0), (may_be_equal, 1), (may_be_greater, 2)];
        let mut answers = cases
            .iter()
            .filter(|case| case.0)
            .map(|case| self.holds(case.1, 1));
        let first = answers.next()?;
        answers.all(|answer| answer == first).then_some(first)
    }
}

/// The valid pairs of rank and size are (0, 1) plus any number of steps (0, 1) and (1, 1).
pub fn never_negative([rank, size, one]: [i64; 3]) -> bool {
    size + one >= 0 && size >= 0 && rank + size >= 0
}

/// Sign-extends the low `bits` bits. An unknown width, 0, counts as 64.
pub fn wrap(value: i64, bits: u32) -> i64 {
    match bits {
        1..64 => value << (64 - bits) >> (64 - bits),
        _ => value,
    }
}

fn unsigned(value: i64, bits: u32) -> u64 {
    match bits {
        1..64 => value as u64 & ((1 << bits) - 1),
        _ => value as u64,
    }
}

/// None if `op` is not arithmetic, or its result is undefined or too wide.
pub fn apply(op: Op, bits: u32, args: &[i64]) -> Option<i64> {
    if bits > 64 {
        return None;
    }
    let value = match (op, args) {
        (Op::Int(value), []) | (Op::SignExtend(_) | Op::Shared, &[value]) => value,
        (Op::Freed, []) => COMM_NULL,
        (Op::ZeroExtend(from), &[value]) => unsigned(value, from) as i64,
        (Op::Slice(from), &[value]) => value >> from.min(63),
        (Op::Select, &[test, a, b]) => [a, b][usize::from(test == 0)],
        (Op::Compare(relation), &[a, b]) => -i64::from(relation.holds(a, b)),
        (Op::Binary(binary), &[a, b]) => {
            let (x, y) = (unsigned(a, bits), unsigned(b, bits));
            let shift = u32::try_from(y).ok();
            match binary {
                Binary::Add => a.wrapping_add(b),
                Binary::Sub => a.wrapping_sub(b),
                Binary::Mul => a.wrapping_mul(b),
                Binary::Div => x.checked_div(y)? as i64,
                Binary::SignedDiv => a.checked_div(b)?,
                Binary::Rem => x.checked_rem(y)? as i64,
                Binary::SignedRem => a.checked_rem(b)?,
                Binary::And => a & b,
                Binary::Or => a | b,
                Binary::Xor => a ^ b,
                Binary::ShiftLeft => a.checked_shl(shift?)?,
                Binary::ShiftRight => x.checked_shr(shift?)? as i64,
                Binary::SignedShiftRight => a.checked_shr(shift?)?,
                Binary::Min => a.min(b),
                Binary::Max => a.max(b),
            }
        }
        _ => return None,
    };
    Some(wrap(value, bits))
}

#[cfg(test)]
mod tests {
    use super::super::sample::Random;
    use super::Relation::*;

    #[test]
    fn what_is_decided_for_all_ranks_holds_for_each() {
        let (mut random, mut decided) = (Random::default(), 0);
        for _ in 0..5000 {
            let relation =
                random.pick(&[Equal, Unequal, Less, AtMost, UnsignedLess, UnsignedAtMost]);
            let [a, b] = [(); 2].map(|()| [(); 3].map(|()| random.below(5) as i64 - 2));
            let Some(answer) = relation.for_all_ranks(a, b) else {
                continue;
            };
            decided += 1;
            for (rank, size) in (1..12).flat_map(|size| (0..size).map(move |rank| (rank, size))) {
                let [x, y] = [a, b].map(|form| form[0] * rank + form[1] * size + form[2]);
                assert_eq!(relation.holds(x, y), answer, "{a:?} {relation:?} {b:?}");
            }
        }
        assert!(decided > 1000, "only {decided} were decided");
    }
}
