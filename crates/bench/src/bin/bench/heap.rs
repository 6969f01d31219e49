//! Peak heap while a cold allocator works on a module's largest function, its result included.
//!
//! Each contender runs on a new thread, where it finds none of the buffers that it keeps.

use crate::Entrant;
use crate::table::Table;
use anyhow::Result;
use regalloc2::{Function, RegallocOptions};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use target_lexicon::Triple;
use testbed::{capture, sample};
use tracera::lir::Problem;
use tracera_host::contender::Contender;
use tracera_host::{socket, wasm};

thread_local! {
    /// The bytes that this thread holds, and the most that it has held.
    static BYTES: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

/// The system's allocator, with a count per thread.
struct Counting;

#[global_allocator]
static HEAP: Counting = Counting;

fn count(change: isize) {
    let (held, peak) = BYTES.get();
    BYTES.set((held + change, peak.max(held + change)));
}

// SAFETY: every call is passed on unchanged to `System`, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        unsafe { System.realloc(memory, layout, size) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(memory, layout) }
    }
}

/// The function of `module` with the longest body.
fn largest(module: &str, target: &Triple) -> Result<Problem> {
    let (bytes, mut longest) = (testbed::read(module)?, (0, 0));
    sample::keep_functions(&bytes, |index, size| {
        longest = longest.max((size, index));
        false
    })?;
    let bytes = sample::keep_functions(&bytes, |index, _| index == longest.1)?;
    capture::function(&wasm::engine(Some(target))?, &bytes, |symbol| {
        wasm::function_index(symbol) == Some(longest.1)
    })
}

pub fn table(modules: &[&str], target: &Triple, entrants: &[Entrant]) -> Result<()> {
    let title = format!(
        "Peak heap on the largest function, {}, as a share of Ion's",
        target.architecture
    );
    let mut table = Table::new(title, &["Module (instructions)", "Ion, MB"], &entrants[1..]);
    for module in modules {
        let problem = largest(module, target)?;
        let peaks = entrants
            .iter()
            .map(|entrant| peak(&problem, &entrant.contender));
        let peaks = peaks.collect::<Result<Vec<_>>>()?;
        table.row_of_figures(&format!("{module} ({})", problem.num_insts()), &peaks, 1e6);
    }
    table.finish().map(drop)
}

fn peak(problem: &Problem, contender: &Contender) -> Result<f64> {
    let allocate = || {
        socket::with_plug(contender.plug(), || {
            BYTES.set((0, 0));
            regalloc2::run(problem, problem.env(), &RegallocOptions::default())?;
            Ok(BYTES.get().1 as f64)
        })
    };
    std::thread::scope(|scope| {
        scope
            .spawn(allocate)
            .join()
            .expect("`with_plug` catches panics")
    })
}
