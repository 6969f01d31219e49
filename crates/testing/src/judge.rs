//! Puts one function through the allocator and says what is wrong with the result.

use super::dice::Dice;
use super::raw::Raw;
use super::{caught, peer, solver};
use tracera::check::check;
use tracera::lir::Problem;
use tracera::regalloc2::{Edit, Function, MachineEnv, Output};
use tracera::{Allocator, Error, Options, PolicyKind, Profile, TraceBuilding};

/// Any builder, policy, thresholds and schedule, under stress half of the time.
pub fn options(dice: &mut Dice) -> Options {
    let mut options = Options::default();
    options.trace_building = dice.pick(TraceBuilding::ALL);
    if dice.one_in(2) {
        options.policy = dice.pick(PolicyKind::ALL);
        options.almost_trivial_size = dice.below(8) as u32;
        options.num_variables = dice.below(8) as u32;
        options.bottom_up_ratio = dice.below(5) as f32 / 4.0;
        options.max_freq_share = dice.below(5) as f32 / 4.0;
        options.freq_budget = dice.below(5) as f32 / 4.0;
    }
    options.schedule_trivial_traces_early = !dice.one_in(4);
    if dice.one_in(2) {
        options.stress = 1 + dice.below(1000) as u64;
    }
    options
}

/// Allocates, and panics if that takes a second try, which would hide a bug.
pub fn first_try<'a>(
    allocator: &'a mut Allocator,
    function: &impl Function,
    env: &MachineEnv,
    profile: Option<&Profile>,
) -> Result<&'a Output, Error> {
    let result = match profile {
        Some(profile) => allocator.run_with_profile(function, env, profile).map(drop),
        None => allocator.run(function, env).map(drop),
    };
    expect_first_try(allocator);
    result.map(|()| allocator.output())
}

pub fn expect_first_try(allocator: &Allocator) {
    if let Some(cause) = allocator.second_try() {
        panic!("a second try: {cause}");
    }
}

pub fn allocate<'a>(allocator: &'a mut Allocator, raw: &Raw) -> Result<&'a Output, Error> {
    first_try(allocator, raw, &raw.env, raw.profile().as_ref())
}

pub fn run<'a>(allocator: &'a mut Allocator, problem: &Problem) -> Result<&'a Output, Error> {
    first_try(allocator, problem, problem.env(), problem.profile())
}

/// Every builder with each strategy, without stress.
pub fn variants() -> impl Iterator<Item = Options> {
    TraceBuilding::ALL.iter().flat_map(|builder| {
        ["Default", "LinearScanOnly", "BottomUpOnly"].map(|policy| {
            let text = format!("TraceBuilding={builder} TraceRAPolicy={policy}");
            text.parse().unwrap()
        })
    })
}

/// `raw` is well formed. It must be allocated to the satisfaction of both checkers, or be refused
/// for an instruction that has no allocation. True if it was allocated.
pub fn judge(raw: &Raw, options: &Options) -> Result<bool, String> {
    caught(
        || match allocate(&mut Allocator::new(options.clone()), raw) {
            Ok(output) => peer::check_both(raw, output).map(|()| true),
            Err(error) => {
                let inst = error.block().and(error.inst());
                match inst.map(|inst| solver::is_feasible(&raw.insts[inst.index()], &raw.env)) {
                    Some(Some(false))
                        if !uses_parameter(raw, &error) && peer::ion_succeeds(raw) =>
                    {
                        Err(format!("refused, though Ion allocates it: {error}"))
                    }
                    Some(Some(false)) => Ok(false),
                    Some(None) => Err(format!("refused, and the search cannot tell: {error}")),
                    _ => Err(format!("wrongly refused: {error}")),
                }
            }
        },
    )
}

/// Ion can give a parameter and its only argument one register, even in an instruction that has no
/// placement for two different values.
fn uses_parameter(raw: &Raw, error: &Error) -> bool {
    let operands = error.inst().map_or(&[][..], |inst| raw.inst_operands(inst));
    let mut params = raw.blocks.iter().flat_map(|block| &block.params);
    params.any(|&param| operands.iter().any(|operand| operand.vreg() == param))
}

/// `function` may be malformed. It must be refused, or else be allocated to the satisfaction of our
/// checker. True if it was allocated.
pub fn judge_any(
    function: &impl Function,
    env: &MachineEnv,
    profile: Option<&Profile>,
    options: &Options,
) -> Result<bool, String> {
    caught(|| {
        let mut allocator = Allocator::new(options.clone());
        match first_try(&mut allocator, function, env, profile) {
            Ok(output) => check(function, env, output).map(|()| true),
            Err(_) => Ok(false),
        }
        .map_err(|error| format!("checker: {error}"))
    })
}

/// Everything in `output`, in a form that can be compared.
pub fn contents(output: &Output) -> impl PartialEq + std::fmt::Debug + use<> {
    let edits = output.edits.iter();
    let edits = edits.map(|&(point, Edit::Move { from, to })| (point, from, to));
    (
        output.num_spillslots,
        output.allocs.clone(),
        output.inst_alloc_offsets.clone(),
        edits.collect::<Vec<_>>(),
        output.debug_locations.clone(),
    )
}
