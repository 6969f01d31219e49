//! The program that `main` runs: a simulation whose loop now and then records an event.
//!
//! ```text
//! main(rounds, steps):
//!     repeat rounds times:
//!         log(simulate(steps, round, 0))                        # the first enters its running loop
//!         try: log(fill(round)) catch error: log(error.number)
//!     return simulate(steps, 0, nearly the greatest integer)    # its guard fails
//!
//! simulate(steps, seed, total):
//!     repeat steps times:
//!         seed = seed * BIG + 1
//!         if seed >> 54 < 1:                                    # once in 1024
//!             repeat 4 times: events = record(events, a, speed); a ^= seed
//!         a += seed; b ^= a; c += b; d ^= c; e += d; f ^= e
//!         speed = speed * 0.5 + float(seed >> 54)
//!         if peak < speed: peak = speed
//!         total = saturating(total + (seed >> 54))
//!     for each event: total ^= event.number; speed += event.float
//!     log(speed / peak); return total ^ f
//!
//! fill(last):
//!     for each element of a new array of 16: element = last = next(last, element)
//!     return last
//!
//! next(last, element):
//!     error = a new object with the number `last`
//!     if 5000 < last: throw error
//!     return gcd(last, 360) + last + element                    # gcd loops by tail calls
//! ```

use crate::bytecode::Binary::{Add, Div, FloatAdd, FloatDiv, FloatMul, Mul, Shr, Sub, Xor};
use crate::bytecode::Op::*;
use crate::bytecode::{Function, Test};
use tracera::jit::Type::{F64, I64, Ref};

pub const MAIN: usize = 0;
const SIMULATE: usize = 1;
const RECORD: usize = 2;
const FILL: usize = 3;
const NEXT: usize = 4;
const GCD: usize = 5;

pub fn program() -> Vec<Function> {
    vec![main(), simulate(), record(), fill(), next(), gcd()]
}

fn main() -> Function {
    let [rounds, steps, zero, one, total, error] = std::array::from_fn(|reg| reg);
    let [again, report, caught] = [0, 1, 2];
    let code = vec![
        Const(one, 1),
        Label(again),
        Call(total, SIMULATE, vec![steps, rounds, zero]),
        Log(total),
        Try(total, FILL, vec![rounds], error, caught),
        Label(report),
        Log(total),
        Binary(Sub, rounds, rounds, one),
        If(Test::Less, zero, rounds, again),
        Const(total, i64::MAX as u64 - 100_000),
        Call(total, SIMULATE, vec![steps, zero, total]),
        Return(total),
        Label(caught),
        Get(total, error),
        Jump(report),
    ];
    Function::new("main", &[I64, I64, I64, I64, I64, Ref], 2, I64, code)
}

fn simulate() -> Function {
    let [
        steps,
        seed,
        total,
        a,
        b,
        c,
        d,
        e,
        f,
        draw,
        left,
        zero,
        one,
        k,
    ] = std::array::from_fn(|reg| reg);
    let [speed, peak, x, events, null] = [14, 15, 16, 17, 18];
    let [step, usual, burst, count, faster, walk, done] = std::array::from_fn(|label| label);
    let code = vec![
        Const(one, 1),
        Label(step),
        Const(k, 6_364_136_223_846_793_005),
        Binary(Mul, seed, seed, k),
        Binary(Add, seed, seed, one),
        Const(k, 54),
        Binary(Shr, draw, seed, k),
        If(Test::Less, zero, draw, usual),
        Const(left, 4),
        Label(burst),
        Call(events, RECORD, vec![events, a, speed]),
        Binary(Xor, a, a, seed),
        Binary(Sub, left, left, one),
        If(Test::Less, zero, left, burst),
        Label(usual),
        Binary(Add, a, a, seed),
        Binary(Xor, b, b, a),
        Binary(Add, c, c, b),
        Binary(Xor, d, d, c),
        Binary(Add, e, e, d),
        Binary(Xor, f, f, e),
        Const(x, 0.5f64.to_bits()),
        Binary(FloatMul, speed, speed, x),
        ToFloat(x, draw),
        Binary(FloatAdd, speed, speed, x),
        If(Test::FloatLess, peak, speed, faster),
        Label(count),
        AddSaturating(total, total, draw),
        Binary(Sub, steps, steps, one),
        If(Test::Less, zero, steps, step),
        Label(walk),
        If(Test::Equal, events, null, done),
        Get(k, events),
        Binary(Xor, total, total, k),
        Get(x, events),
        Binary(FloatAdd, speed, speed, x),
        Get(events, events),
        Jump(walk),
        Label(faster),
        Copy(peak, speed),
        Jump(count),
        Label(done),
        Binary(FloatDiv, speed, speed, peak),
        Log(speed),
        Binary(Xor, total, total, f),
        Return(total),
    ];
    let types = [&[I64; 14][..], &[F64, F64, F64, Ref, Ref]].concat();
    Function::new("simulate", &types, 3, I64, code)
}

fn record() -> Function {
    let [next, number, float, event] = std::array::from_fn(|reg| reg);
    let code = vec![
        New(event, 0),
        Set(event, next),
        Set(event, number),
        Set(event, float),
        Return(event),
    ];
    Function::new("record", &[Ref, I64, F64, Ref], 3, Ref, code)
}

fn fill() -> Function {
    let [last, array] = [0, 1];
    let code = vec![New(array, 16), Fold(last, array, NEXT), Return(last)];
    Function::new("fill", &[I64, Ref], 1, I64, code)
}

fn next() -> Function {
    let ([last, element, k, error], large) = (std::array::from_fn(|reg| reg), 0);
    let code = vec![
        New(error, 0),
        Set(error, last),
        Const(k, 5000),
        If(Test::Less, k, last, large),
        Const(k, 360),
        Call(k, GCD, vec![last, k]),
        Binary(Add, last, last, k),
        Binary(Add, last, last, element),
        Return(last),
        Label(large),
        Throw(error),
    ];
    Function::new("next", &[I64, I64, I64, Ref], 2, I64, code)
}

fn gcd() -> Function {
    let ([a, b, rest, zero], done) = (std::array::from_fn(|reg| reg), 0);
    let code = vec![
        If(Test::Equal, b, zero, done),
        Binary(Div, rest, a, b),
        Binary(Mul, rest, rest, b),
        Binary(Sub, rest, a, rest),
        TailCall(GCD, vec![b, rest]),
        Label(done),
        Return(a),
    ];
    Function::new("gcd", &[I64; 4], 2, I64, code)
}
