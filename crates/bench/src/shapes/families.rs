//! The kinds of function. Each takes a size, which is how often its pattern repeats.

use super::Family;
use super::writer::{Writer, count_down, get, switch};

const fn sized(name: &'static str, body: fn(&mut Writer, usize) -> String) -> Family {
    Family {
        name,
        is_timed: false,
        body,
    }
}

const fn timed(name: &'static str, body: fn(&mut Writer, usize) -> String) -> Family {
    Family {
        is_timed: true,
        ..sized(name, body)
    }
}

pub const ALL: &[Family] = &[
    sized("calls-in-try", calls_in_try),
    sized("unwinding", unwinding),
    sized("destructors", destructors),
    sized("checked-calls", checked_calls),
    sized("guarded-calls", guarded_calls),
    sized("swaps", swaps),
    sized("seeded-counters", seeded_counters),
    timed("interpreter", interpreter),
    timed("state-machine", state_machine),
    timed("decoder", decoder),
    timed("short-loops", short_loops),
    timed("structured", structured),
];

/// C++: one `try` around many calls.
fn calls_in_try(w: &mut Writer, size: usize) -> String {
    let calls = w.repeat(size, |w| w.steps(1..=2) + &w.call());
    let handler = w.steps(0..=2);
    w.maybe_repeated(format!(
        "(block $done (block $caught (try_table (catch $error $caught) {calls}) (br $done)) {handler})"
    ))
}

/// Scopes of up to six nested objects. `scope` wraps what happens while one of them lives.
fn scopes(w: &mut Writer, size: usize, scope: fn(&mut Writer, usize, &str) -> String) -> String {
    let depth = w.random.usize(1..=size.min(6));
    w.repeat(size / depth, |w| {
        (0..depth).fold(String::new(), |inner, _| {
            let object = w.any_int();
            let (argument, scope) = (get(w.any_int()), scope(w, object, &inner));
            format!("(local.set $v{object} (call $odd {argument})) {scope}")
        })
    })
}

/// C++: each object is destroyed at the end of its scope, or by a handler that throws again.
fn unwinding(w: &mut Writer, size: usize) -> String {
    let body = scopes(w, size, |w, object, inner| {
        let work = w.steps(1..=3) + &w.call();
        let destroy = format!("(drop (call $odd {}))", get(object));
        format!(
            "(block (block (result exnref) (try_table (catch_all_ref 0) {work} {inner}) (br 1))
             {destroy} (throw_ref)) {destroy}"
        )
    });
    w.maybe_repeated(body)
}

/// Rust: `?` leaves through a ladder of drops, each of which tests whether there is anything to free.
fn destructors(w: &mut Writer, size: usize) -> String {
    let body = scopes(w, size, |w, object, inner| {
        let (work, failed, more) = (w.steps(1..=3) + &w.call(), w.rare(), w.steps(0..=2));
        let (int, object) = (w.int, get(object));
        format!(
            "(block {work} (br_if 0 {failed}) {inner} {more})
             (if ({int}.ne {object} ({int}.const 0)) (then (drop (call $odd {object}))))"
        )
    });
    w.maybe_repeated(body)
}

/// C: `if (!(x = f(y))) goto out`, with up to three shared exits that fall into each other.
fn checked_calls(w: &mut Writer, size: usize) -> String {
    let exits = w.random.usize(1..=3);
    let mut body = w.repeat(size, |w| {
        let (result, argument, exit) = (w.any_int(), get(w.any_int()), w.random.usize(..exits));
        let call = format!("(local.tee $v{result} (call $odd {argument}))");
        format!("{}(br_if {exit} ({}.eqz {call}))", w.steps(0..=1), w.int)
    });
    for _ in 1..exits {
        body = format!("(block {body}) {}", w.call());
    }
    w.maybe_repeated(format!("(block {body})"))
}

/// Straight code with rare calls, as for logging or growing a buffer.
fn guarded_calls(w: &mut Writer, size: usize) -> String {
    let body = w.repeat(size, |w| {
        format!("{}(if {} (then {}))", w.steps(1..=2), w.rare(), w.call())
    });
    w.maybe_repeated(body)
}

/// A sorting network, whose arms may also call.
fn swaps(w: &mut Writer, size: usize) -> String {
    let call = if w.one_in(3) { "" } else { "(call $tick)" };
    let body = w.repeat(size, |w| {
        let a = w.any();
        let b = w.any_like(a);
        let swap = format!("{} (local.set $v{a} {}) (local.set $v{b})", get(a), get(b));
        format!("(if {} (then {call} {swap}))", w.coin())
    });
    w.maybe_repeated(body)
}

/// Loops in a row, whose counters start from an argument that is needed again afterwards.
fn seeded_counters(w: &mut Writer, size: usize) -> String {
    let loops = w.repeat(size / 2, |w| {
        format!(
            "(local.set $c0 (local.get $n)) {}",
            count_down("$c0", &w.steps(1..=3))
        )
    });
    loops + "(global.set $ticks (local.get $n))"
}

/// A loop around a switch on `index`, whose arms all go round again.
fn dispatch(index: &str, arms: impl Iterator<Item = String>) -> String {
    let arms: Vec<_> = arms.map(|arm| arm + "(br $next)").collect();
    count_down("$n", &format!("(block $next {})", switch(index, &arms)))
}

/// A bytecode loop. Between none and half of its operations call.
fn interpreter(w: &mut Writer, size: usize) -> String {
    let calling = w.random.u32(..=3);
    let arm = |_| {
        let call = (w.random.u32(..6) < calling).then(|| w.call());
        w.steps(1..=3) + &call.unwrap_or_default()
    };
    let opcode = format!("(i32.rem_u {} (i32.const {size}))", Writer::next_byte());
    dispatch(&opcode, (0..size).map(arm))
}

/// A lexer or a protocol: each state tests the input, acts, and names the next state.
fn state_machine(w: &mut Writer, size: usize) -> String {
    let state = |_| {
        let [taken, otherwise] = [(); 2].map(|()| {
            let call = if w.one_in(8) { w.call() } else { String::new() };
            let next = w.random.usize(..size);
            format!(
                "{}{call} (local.set $state (i32.const {next}))",
                w.steps(0..=2)
            )
        });
        let test = format!(
            "(i32.lt_u {} (i32.const {}))",
            Writer::next_byte(),
            w.random.u8(..)
        );
        format!("(if {test} (then {taken}) (else {otherwise}))")
    };
    dispatch("(local.get $state)", (0..size).map(state))
}

/// A decompressor that saves its variables when the input runs dry, and later resumes at that stage.
fn decoder(w: &mut Writer, size: usize) -> String {
    let stage = |stage: usize| {
        let (byte, work, taken) = (Writer::next_byte(), w.steps(1..=4), w.random.u32(1..=8));
        let earlier = w.random.usize(..=stage);
        let again = format!(
            "(if {} (then (local.set $state (i32.const {earlier})) (br $resume)))",
            w.coin()
        );
        let again = if w.one_in(4) { again.as_str() } else { "" };
        format!(
            "(local.set $state (i32.const {stage}))
             (loop $fill (if (i32.lt_u (local.get $bits) (i32.const {taken})) (then
               (br_if $dry (i32.lt_u {byte} (i32.const 8)))
               (br_if $dry (i32.eqz (local.get $at)))
               (local.set $bits (i32.add (local.get $bits) (i32.const 8))) (br $fill))))
             (local.set $bits (i32.sub (local.get $bits) (i32.const {taken}))) {work} {again}"
        )
    };
    let stages = switch(
        "(local.get $state)",
        &(0..size).map(stage).collect::<Vec<_>>(),
    );
    let (restore, save) = (w.restore(), w.save());
    let finished = "(local.set $state (i32.const 0))";
    count_down(
        "$n",
        &format!("{restore} (block $dry (loop $resume {stages} {finished})) {save}"),
    )
}

fn short_loop(w: &mut Writer, depth: usize, body: &str) -> String {
    let (counter, trips) = (format!("$c{depth}"), w.random.u32(2..=4));
    format!(
        "(local.set {counter} (i32.const {trips})) {}",
        count_down(&counter, body)
    )
}

/// Nests of loops of a few trips. Each level adds up its own share of the variables in a ring.
fn short_loops(w: &mut Writer, size: usize) -> String {
    let levels = w.random.usize(2..=4);
    let ring = |w: &Writer, level: usize| -> String {
        let own = (level..w.variables).step_by(levels);
        own.map(|v| w.add(v, w.beside(v, levels))).collect()
    };
    let nests = w.repeat(size.div_ceil(20), |w| {
        let inner = (1..levels).rfold(String::new(), |inner, level| {
            let body = ring(w, level) + &inner;
            short_loop(w, level, &body)
        });
        ring(w, 0) + &inner
    });
    count_down("$n", &nests)
}

/// Conditions, loops, early exits and calls, nested at random.
fn structured(w: &mut Writer, size: usize) -> String {
    fn statement(w: &mut Writer, depth: usize) -> String {
        let inner = |w: &mut Writer| {
            let count = w.random.usize(1..=2);
            w.repeat(count, |w| statement(w, depth + 1))
        };
        match w.random.u32(..if depth < 3 { 10 } else { 5 }) {
            0..=3 => w.steps(1..=3),
            4 => format!("(if {} (then {}))", w.rare(), w.call()),
            5 => format!("(if {} (then {}) (else {}))", w.coin(), inner(w), inner(w)),
            6 => format!("(if {} (then {}))", w.coin(), inner(w)),
            7 => format!("(block {} (br_if 0 {}) {})", inner(w), w.coin(), inner(w)),
            8 => w.call(),
            _ => {
                let body = inner(w);
                short_loop(w, depth, &body)
            }
        }
    }
    count_down("$n", &w.repeat(size, |w| statement(w, 0)))
}
