//! The cost model, and every constant that was chosen by measurement.
//!
//! The unit of cost is one inserted instruction that runs once per call of the function. An
//! instruction costs the frequency of its block, plus a charge for its space. Frequencies are mostly
//! guesses, so that charge is also the insurance against a wrong one: no block is ever free.
//!
//! The values give the fewest executed moves, loads and stores under real block counts, together
//! with the smallest code, on the benchmarks' tuning set. Any values give correct code.

// Space

/// The charge for an instruction's space.
pub const SPACE: f32 = 0.25;
/// The further charge inside a loop, per run of its header. Without it, many rare paths through a
/// hot loop would each get all the spill code that the usual path is spared.
pub const SPACE_IN_LOOP: f32 = 0.01;
/// A loop of this many blocks pays half of that. Its paths are each so rare that space would decide
/// everything.
pub const LARGE_LOOP: f32 = 70.0;
/// The share of both that counts in a block which the caller marked cold.
pub const COLD_SPACE: f32 = 0.3;
/// The charge under a profile, which needs no insurance.
pub const PROFILED_SPACE: f32 = 0.001;
/// A block that only jumps vanishes unless it gets a move. If it stays, the branch before it has to
/// jump around it, which costs this share of an instruction there.
pub const FILLED_EDGE: f32 = 0.03;
/// What its own jump then costs, against a move there.
pub const EDGE_JUMP: f32 = 0.6;

// The estimate. Some odds are more lopsided than real branches are, as a wrong guess costs more in
// one direction than in the other.

/// Iterations per entry of an outermost loop.
pub const TRIPS: f32 = 50.0;
/// Iterations per entry of a nested loop. Most are short searches and copies.
pub const INNER_TRIPS: f32 = 15.0;
/// The most that one exit takes of its branch, so that the loop keeps the greater part.
pub const MOST_EXITING: f32 = 0.4;
/// The odds of a successor that the caller marked cold.
pub const COLD_ODDS: f32 = 0.001;
/// The odds of a call's exception handler, against its normal return.
pub const THROW_ODDS: f32 = 0.01;
/// What each further block that a successor dominates adds to its odds. Along a chain of checks the
/// exits then come out about equally likely, so guesses do not compound.
pub const ODDS_PER_BLOCK: f32 = 0.1;
/// The odds of a short arm that calls. Fast paths avoid calls, and where the guess is wrong the call
/// hides the cost of the spill code.
pub const CALL_ODDS: f32 = 0.3;
/// The most blocks in such an arm.
pub const SHORT_ARM: u32 = 12;
/// The odds of one of two successors that only jumps. It is no likelier than the other, but if its
/// trace comes first it stays empty and vanishes, and the other takes the moves among its own code.
pub const EMPTY_EDGE_ODDS: f32 = 2.0;

// Callee-saved registers

/// The first use of a callee-saved register costs a save and a restore on every invocation. A value
/// earns that with this much benefit, in a function whose calls cost this much in all. Both are below
/// that cost, because the register then serves other values too.
pub const WORTH_SAVING: f32 = 0.75;
pub const CALLS_WORTH_SAVING: f32 = 0.6;
/// So do spills around calls that add up to this.
pub const SPILLS_WORTH_SAVING: f32 = 2.0;
/// The benefit above which a value takes one that is saved anyway.
pub const WORTH_KEEPING: f32 = 0.01;
/// The benefit for which a value leaves the caller-saved register of its web.
pub const WORTH_STRAYING: f32 = 0.01;
/// A value that arrives in a fixed register moves to a callee-saved one at once if its benefit is
/// this many times the cost of that move.
pub const MOVE_AT_ONCE: f32 = 0.6;
/// The same for a parameter of a merge.
pub const SAVE_AT_MERGE: f32 = 0.5;
/// How many blocks ahead a call that preserves nothing makes them useless.
pub const BLOCKS_TO_NEXT_CALL: u32 = 2;
/// What reloading an argument costs, against an operand of the block that passes it.
pub const ARGUMENT_RELOAD: f32 = 0.5;
/// The benefit to a value from outside a loop, per call that the loop carries it round.
pub const CARRIED_ROUND: f32 = 1.0;
/// From this reading of the clock on, a call is taken to lie between two points.
pub const LIKELY_CALL: f32 = 0.5;
/// At a call, a value takes the callee-saved register of another if its benefit is so many times the
/// other's, and the cost of so many instructions more.
pub const OUTBID_TIMES: f32 = 3.5;
pub const OUTBID_BY: f32 = 1.0;
/// The share of its benefit that counts for a value which the trace does not use again.
pub const IDLE_SHARE: f32 = 0.1;
/// The calls that must lie ahead for that, if the merge at the end of the trace wants the other back.
pub const CALLS_WORTH_SWAPPING: f32 = 2.0;

// Eviction

/// Distances to a next use are counted in operands. This offset keeps ratios between near uses modest.
pub const NEAR: u32 = 16;
/// Added for a use beyond a call that would take the register anyway.
pub const PAST_CALL: u32 = 4096;

// Merges

/// The cost of reloading a value at its use, against that of the merge before it. At a tie that is
/// better than reloads on the edges, as it leaves them empty.
pub const RELOAD_AT_USE: f32 = 1.0;
/// An exposure below this share of the merge's cost drops nothing.
pub const LEAST_EXPOSURE: f32 = 0.01;
/// What each call between a merge and the next use adds to its exposure, against its cost.
pub const LATER_CALLS: f32 = 2.9;
/// The chance that a value which the trace does not use again is read before its next eviction.
pub const USED_ELSEWHERE: f32 = 0.85;
/// What each value in a caller-saved register at a merge adds to the cost of reloading any of them.
pub const CROWDING: f32 = 0.09;
/// What storing an argument for a parameter in a slot costs, against a reload.
pub const PARAM_STORE: f32 = 0.5;
/// A branch with this many successors is a switch. In a vote for a register, its edges count so many times their cost.
pub const CASES: u32 = 5;
pub const CASE_VOTES: f32 = 4.0;
/// An edge that has not been walked votes as one of so many dominators.
pub const PROXIES: u32 = 2;
/// No more edges than this vote.
pub const MOST_BALLOTS: u32 = 256;
/// A value starts in its slot if reloading it on the edges costs more than this share of the merge. For a
/// parameter, this share of the edges that would have to store it counts too.
pub const OUTVOTED_RELOAD: f32 = 0.35;
pub const OUTVOTED_STORE: f32 = 0.15;

// Loops

/// How many values are ranked per loop: more than any machine could keep in registers at once in
/// the one or two classes that a loop leans on.
pub const RANKED_PER_LOOP: u32 = 48;
/// How many of a loop's most used values the trace before it tries to keep in registers.
pub const KEPT_FOR_LOOP: u32 = 14;
/// What the stores of a variable in a slot add to its uses, per iteration.
pub const VARIABLE_STORES: f32 = 1.0;
/// A block that runs in less than this share of the iterations may spill for itself.
pub const RARE_IN_LOOP: f32 = 0.1;
/// How often per iteration a value must be used to get a class's last register. Each register before
/// that asks [`EARLIER_REGISTER`] times as much. The last ones also serve the loop's temporaries.
pub const LAST_REGISTER: f32 = 7.5;
pub const EARLIER_REGISTER: f32 = 0.5;
/// How many registers of a class are rationed in that way.
pub const RATIONED: u32 = 2;
/// In a caller-saved register, a value costs a reload for each call on the way round the loop. It
/// must be mentioned this many times as often to stay, as one reload can serve several uses, and a
/// variable that is reloaded for the next iteration is stored again there.
pub const USES_PER_RELOAD: f32 = 5.0;
/// A parameter may be dead at those calls. It crosses at most this many times its benefit.
pub const CALLS_PER_BENEFIT: f32 = 3.0;
/// One that the loop does not use needs a callee-saved register if its benefit is this share of the header.
pub const IDLE_CROSSES: f32 = 0.01;

/// The benefit of a callee-saved register to the values that a loop keeps, per cost of its calls.
pub const LOOP_CALLS: f32 = 1.0;
/// Values that a loop does not use leave the caller-saved registers if its calls cost this share of its header.
pub const CALLS_THAT_DISTURB: f32 = 0.001;
/// They also leave a callee-saved one for each value inside whose benefit is this share of that.
pub const CROSSES_IN_LOOP: f32 = 0.5;

// Stores

/// How many times cheaper a store at each eviction must be than a single one for all.
pub const SEVERAL_STORES: f32 = 1.5;
/// What that grows by, per eviction and instruction of the function.
pub const DENSE_STORES: f32 = 5.0;
/// So many slots all have short offsets on x86-64, whatever their order.
pub const NEAR_SLOTS: u32 = 12;
