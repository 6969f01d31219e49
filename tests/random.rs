//! Property tests on seeded random functions. `docs/testing.md` says how to choose the seeds.

use std::collections::BTreeMap;
use std::path::Path;
use tracera::regalloc2::{Block, Edit, Function, InstOrEdit};
use tracera::{Allocator, Options, TraceBuilding};
use tracera_testing::damage::damage;
use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::judge::{self, allocate, contents, judge};
use tracera_testing::raw::Raw;
use tracera_testing::{caught, permute, seeds};

/// A message without what differs between two cases of one fault.
fn kind(message: &str) -> String {
    if message.starts_with("panicked") {
        return message.lines().next().unwrap_or_default().into();
    }
    let words = message.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| word.len() > 2 && word.chars().all(char::is_alphabetic));
    words.take(6).collect::<Vec<_>>().join("-")
}

/// The allocation, as comments for a `.lir` file.
fn listing(raw: &Raw, options: &Options) -> String {
    let mut allocator = Allocator::new(options.clone());
    let text = caught(|| {
        let output = allocate(&mut allocator, raw).map_err(|error| error.to_string())?;
        let line = |block| {
            let steps = output
                .block_insts_and_edits(raw, block)
                .map(|step| match step {
                    InstOrEdit::Edit(Edit::Move { from, to }) => format!(" {from}>{to}"),
                    InstOrEdit::Inst(inst) => {
                        format!(" inst{}{:?}", inst.0, output.inst_allocs(inst))
                    }
                });
            format!("; block{}:{}\n", block.0, steps.collect::<String>())
        };
        Ok((0..raw.num_blocks()).map(Block::new).map(line).collect())
    });
    text.unwrap_or_default()
}

fn shrink(raw: &Raw, fails: impl Fn(&Raw) -> bool) -> Raw {
    let fails = |problem: &_| fails(&Raw::with_profile(problem));
    Raw::with_profile(&tracera_reduce::shrink(&raw.problem(), fails))
}

/// Shrinks a failure, saves it as `.lir` and returns the text.
fn report(name: &str, raw: Raw, mut options: Options, message: &str) -> String {
    let fails = |raw: &Raw, options: &Options| {
        judge(raw, options).is_err_and(|other| kind(&other) == kind(message))
    };
    for simpler in [
        "Stress=0",
        "TraceRAPolicy=Default",
        "TraceBuilding=UniDirectional",
    ] {
        let mut other = options.clone();
        other.apply(simpler).unwrap();
        if fails(&raw, &other) {
            options = other;
        }
    }
    let raw = shrink(&raw, |raw| fails(raw, &options));
    let message = judge(&raw, &options).err().unwrap_or(message.into());
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.lir"));
    let text = format!(
        "; {}\n; options: {options}\n{}{}",
        message.replace('\n', " "),
        raw.problem(),
        listing(&raw, &options)
    );
    std::fs::write(&path, &text).unwrap();
    format!("{}\n{text}", path.display())
}

/// Tries each seed with each builder, and reports the smallest failure of each kind. Returns how
/// many runs gave an allocation, and how many a refusal.
fn search(style: Style, size: usize, quick: u64) -> (usize, usize) {
    let (mut allocated, mut refused, mut failed) = (0, 0, 0);
    let mut failures: BTreeMap<String, (u64, Raw, Options, String)> = BTreeMap::new();
    for seed in seeds(quick) {
        let mut dice = Dice::seeded(seed);
        let raw = generate::function(&mut dice, style, size);
        for &builder in TraceBuilding::ALL {
            let mut options = judge::options(&mut dice);
            options.trace_building = builder;
            let message = match judge(&raw, &options) {
                Ok(true) => {
                    allocated += 1;
                    continue;
                }
                Ok(false) if style == Style::Wild => {
                    refused += 1;
                    continue;
                }
                Ok(false) => "refused, though an allocation exists".into(),
                Err(message) => message,
            };
            failed += 1;
            let known = failures.get(&kind(&message));
            if known.is_none_or(|known| raw.insts.len() < known.1.insts.len()) {
                failures.insert(kind(&message), (seed, raw.clone(), options, message));
            }
        }
    }
    for (seed, raw, options, message) in failures.into_values() {
        let name = format!("{style:?}-{size}-{seed}-{}", options.trace_building).to_lowercase();
        println!(
            "TRACERA_SEEDS={seed} {}",
            report(&name, raw, options, &message)
        );
    }
    println!("{style:?}: {allocated} allocated, {refused} refused, {failed} failed");
    assert_eq!(failed, 0);
    (allocated, refused)
}

#[test]
fn plain_small_functions() {
    search(Style::Plain, 8, 2000);
}

#[test]
fn plain_large_functions() {
    search(Style::Plain, 60, 200);
}

#[test]
fn plain_huge_functions() {
    search(Style::Plain, 400, 15);
}

#[test]
fn tight_small_functions() {
    search(Style::Tight, 5, 3000);
}

#[test]
fn tight_large_functions() {
    search(Style::Tight, 40, 200);
}

#[test]
fn wild_functions_are_refused_only_if_impossible() {
    let (allocated, refused) = search(Style::Wild, 2, 3000);
    let too_few_seeds = allocated + refused < 300;
    assert!(too_few_seeds || (allocated > refused / 10 && refused > allocated / 10));
}

/// No real fault is at hand, so an allocation that needs a frame stands in for one.
#[test]
fn a_failure_shrinks_to_a_few_instructions() {
    let needs_a_frame = |raw: &Raw| {
        allocate(&mut Allocator::default(), raw).is_ok_and(|output| output.num_spillslots > 0)
    };
    let mut shrunk = 0;
    for seed in 0..20 {
        let mut dice = Dice::seeded(seed);
        let style = dice.pick(&[Style::Plain, Style::Tight]);
        let raw = generate::function(&mut dice, style, 20);
        assert_eq!(Raw::with_profile(&raw.problem()).problem(), raw.problem());
        if raw.insts.len() > 20 && needs_a_frame(&raw) {
            let small = shrink(&raw, needs_a_frame);
            assert!(
                needs_a_frame(&small) && small.insts.len() <= 10,
                "{}",
                small.problem()
            );
            shrunk += 1;
        }
    }
    assert!(shrunk >= 5, "only {shrunk} functions");
}

#[test]
fn parallel_moves() {
    for seed in seeds(3000) {
        let mut dice = Dice::seeded(seed);
        let (raw, options) = (permute::function(&mut dice), judge::options(&mut dice));
        if let Some(message) = judge(&raw, &options).map_or_else(Some, |ok| (!ok).then(String::new))
        {
            panic!(
                "{}",
                report(&format!("moves-{seed}"), raw, options, &message)
            );
        }
    }
}

#[test]
fn damaged_functions_are_refused_or_allocated_rightly() {
    let mut failures: BTreeMap<String, (usize, String)> = BTreeMap::new();
    let mut refused = 0;
    for seed in seeds(30_000) {
        let mut dice = Dice::seeded(seed);
        let style = dice.pick(&[Style::Plain, Style::Tight]);
        let mut raw = generate::function(&mut dice, style, 4);
        (0..1 + dice.small(3)).for_each(|_| damage(&mut dice, &mut raw));
        let options = judge::options(&mut dice);
        match judge::judge_any(&raw, &raw.env, raw.profile().as_ref(), &options) {
            Ok(allocated) => refused += usize::from(!allocated),
            Err(message) => {
                let text = format!(
                    "TRACERA_SEEDS={seed} {message}\n; {options}\n{}",
                    raw.problem()
                );
                let smallest = failures
                    .entry(kind(&message))
                    .or_insert((usize::MAX, String::new()));
                *smallest = (text.len(), text).min(smallest.clone());
            }
        }
    }
    failures
        .values()
        .for_each(|failure| println!("{}", failure.1));
    assert!(failures.is_empty());
    assert!(refused >= seeds(30_000).count() / 3);
}

#[test]
fn a_reused_allocator_gives_what_a_fresh_one_gives() {
    let mut reused = Allocator::new(Options::default());
    for seed in seeds(2000) {
        let mut dice = Dice::seeded(seed);
        let style = dice.pick(&[Style::Plain, Style::Tight, Style::Wild]);
        let mut raw = generate::function(&mut dice, style, 12);
        if dice.one_in(4) {
            // Usually leaves a value undefined.
            let inst = dice.below(raw.insts.len());
            raw.insts[inst].operands.clear();
        }
        let options = judge::options(&mut dice);
        reused.set_options(options.clone());
        let result = |allocator: &mut Allocator| {
            let result = allocate(allocator, &raw);
            result.map(contents).map_err(|error| error.to_string())
        };
        let fresh = result(&mut Allocator::new(options));
        assert_eq!(result(&mut reused), fresh, "seed {seed}");
    }
}
