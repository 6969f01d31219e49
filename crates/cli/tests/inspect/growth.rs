//! Explanations grow in step with the function, however many values are live in how many blocks.

use crate::browser::Browser;
use crate::page::page_of;
use crate::{attempt, subject_of};
use serde_json::Value;
use tracera::lir::Problem;
use tracera::{Allocator, Options};
use tracera_cli::contender::Contender;
use tracera_cli::inspect::listing::Listing;
use tracera_cli::inspect::{Account, Outline, Solution, allocate};
use tracera_cli::peer::has_more_live_pairs;

type Shape = (&'static str, fn(usize) -> String);

const SHAPES: [Shape; 4] = [
    ("row", row),
    ("exits", exits),
    ("merges", merges),
    ("nest", nest),
];

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

/// The start of a function that defines `count` values.
fn defining(count: usize) -> String {
    let defs = each(count, |n| format!("v{n} = op\n"));
    format!("target x86_64\nblock0:\n{defs}jump block1\n")
}

fn using(count: usize) -> String {
    each(count, |n| format!("op v{n}\n")) + "ret\n"
}

/// `count` values that live across as many blocks.
fn row(count: usize) -> String {
    let blocks = each(count, |n| format!("block{}:\njump block{}\n", n + 1, n + 2));
    format!(
        "{}{blocks}block{}:\n{}",
        defining(count),
        count + 1,
        using(count)
    )
}

/// A loop that rotates `count` variables, with as many exits.
fn exits(count: usize) -> String {
    let list = |first, turn| each(count, |n| format!(" v{}", first + (n + turn) % count));
    let (latch, done) = (2 * count + 3, 2 * count + 4);
    let tests = each(count, |n| {
        let (own, exit, next) = (2 * n + 3, 2 * n + 4, 2 * n + 5);
        format!("block{own}:\nbranch block{exit}, block{next}\nblock{exit}:\njump block{done}\n")
    });
    format!(
        "{}block1:\njump block2({})\nblock2({}):\njump block3\n{tests}\
         block{latch}:\njump block2({})\nblock{done}:\n{}ret\n",
        defining(count),
        list(0, 0),
        list(count, 0),
        list(count, 1),
        each(count, |n| format!("op v{}\n", count + n)),
    )
}

/// `count` values that live across as many merges, each with a parameter.
fn merges(count: usize) -> String {
    let diamonds = each(count, |n| {
        let [top, left, right, merge, next] = [1, 2, 3, 4, 5].map(|offset| 4 * n + offset);
        let (old, new) = (count + n - 1, count + n);
        format!(
            "block{top}:\nbranch block{left}, block{right}\nblock{left}:\njump block{merge}(v{old})\n\
             block{right}:\njump block{merge}(v{n})\nblock{merge}(v{new}):\nop v{new}\njump block{next}\n"
        )
    });
    format!(
        "{}{diamonds}block{}:\n{}",
        defining(count),
        4 * count + 1,
        using(count)
    )
}

/// `count` loops inside each other, each with a value of its own.
fn nest(count: usize) -> String {
    let loops = each(count, |n| {
        let [head, body, exit, inner] = [1, 2, 3, 4].map(|offset| 3 * n + offset);
        let leave = if n == 0 {
            "ret".into()
        } else {
            format!("jump block{}", head - 3)
        };
        format!(
            "block{head}:\nbranch v{n}, block{body}, block{exit}\n\
             block{body}:\njump block{inner}\nblock{exit}:\n{leave}\n"
        )
    });
    format!(
        "{}{loops}block{}:\njump block{}\n",
        defining(count),
        3 * count + 1,
        3 * count - 2
    )
}

/// Square growth would take 64 times as much for 8 times the size.
fn assert_linear(mut work: impl FnMut(&str) -> u64) {
    for (name, shape) in SHAPES {
        let [small, large] = [100, 800].map(|count| work(&shape(count)));
        assert!(large < 20 * small, "{name}: from {small} to {large}");
    }
}

#[test]
fn a_listing_takes_memory_in_step_with_its_function() {
    assert_linear(|text| {
        let (subject, options) = (&subject_of(text), Options::default());
        let (allocator, own) = (
            &mut Allocator::new(options.clone()),
            Contender::Trace(options),
        );
        let outline = &Outline::new(allocator, &subject.problem).unwrap();
        let output = allocate(allocator, &own, &subject.problem).unwrap();
        let explain = || {
            let solution = &Solution::of_output(&own, outline, output, Account::default()).unwrap();
            let listing = Listing {
                subject,
                outline,
                solution,
            };
            assert!(listing.to_string().contains("+  reload"));
        };
        allocation_counter::measure(explain).bytes_total
    });
}

#[test]
fn the_page_takes_steps_in_step_with_its_function() {
    let steps = "(async () => {
        let steps = 0;
        for (const [owner, name] of [[Tries, 'union'], [Tries, 'with'], [Tries, 'changed'], [Tries, 'differences'], [Wants, 'walkBack']]) {
            const original = owner.prototype[name];
            owner.prototype[name] = function (...args) { return steps++, original.apply(this, args); };
        }
        const { sides, traces } = await loadFunction(0);
        for (const side of sides) staysAlong(side, traces[0]);
        return steps;
    })()";
    let mut browser = Browser::start();
    assert_linear(|text| {
        let page = page_of(text, &[]);
        browser.open(page.path(), "");
        browser.eval(steps).as_u64().unwrap()
    });
}

#[test]
fn the_pairs_of_live_values_and_blocks_are_counted_exactly() {
    // In the nest, each value is live into every block but the entry and the last exit.
    for (text, pairs) in [(row(70), 70 * 71), (nest(70), 70 * 210)] {
        let problem: Problem = text.parse().unwrap();
        assert!(has_more_live_pairs(&problem, pairs - 1));
        assert!(!has_more_live_pairs(&problem, pairs));
    }
}

#[test]
fn ion_is_not_waited_for_where_it_takes_square_time() {
    let text = row(16_000);
    for line in [
        "functions - --format json",
        "traces - --format json",
        "compare - --json --rounds 1",
    ] {
        let output = attempt(&line.split(' ').collect::<Vec<_>>(), &text);
        let said = String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap();
        assert!(
            output.status.success() && said.contains("Ion is not tried"),
            "{line}"
        );
        serde_json::from_slice::<Value>(&output.stdout).unwrap();
    }
    let (mut browser, page) = (Browser::start(), page_of(&text, &[]));
    browser.open(page.path(), "");
    assert!(browser.text("#summary").contains("Ion is not tried"));
    assert!(browser.sees("#listing .focus") && browser.sees(".stay rect"));
}
