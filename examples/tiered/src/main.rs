//! A tiered JIT for a small bytecode. docs/jit.md walks through it.
//!
//!     cargo run --release -p tiered
//!
//! The interpreter counts branches. A hot function or a running loop is compiled through tracera to
//! machine code, which throws and catches, makes tail calls, returns to the interpreter when a guard
//! fails, and lets a moving collector run at its calls.

mod bytecode;
mod compile;
mod demo;
mod emit;
mod heap;
mod lower;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod machine;
mod runtime;
#[cfg(test)]
mod tests;
mod vm;

use std::time::Instant;
use vm::{Settings, Tier, Vm};

const ROUNDS: u64 = 1000;
const STEPS: u64 = 10_000;

fn main() {
    let mut answers = Vec::new();
    for (tier, title) in [
        (Tier::Interpreter, "interpreter"),
        (Tier::WithoutProfile, "compiled without the profile"),
        (Tier::WithProfile, "compiled with the profile"),
    ] {
        let options = tracera::Options::default();
        let settings = Settings {
            tier,
            hot: 2,
            laps: 5000,
            room: 40_000,
            options,
        };
        let vm = Vm::new(&demo::program(), settings);
        let start = Instant::now();
        let result = vm.call(demo::MAIN, &[ROUNDS, STEPS]);
        answers.push((result.expect("`main` catches all"), vm.checksum.get()));
        println!("{title}: {:.1?}", start.elapsed());
        println!("  collections: {}", vm.heap.collections.get());
        if tier != Tier::Interpreter {
            println!("  {:?}", vm.native.counts.get());
            println!("  time spent compiling: {:.1?}", vm.native.time.get());
        }
        println!("{}", vm.native.traces.borrow());
    }
    assert!(answers.iter().all(|answer| *answer == answers[0]));
    println!("all three give {:#x}", answers[0].0);
}
