//! Times native math and argument removal on modules of up to 50,000 functions, and prints a table.
//! Each figure is the least of three runs of the pass, with its check that the module verifies.

use std::time::{Duration, Instant};

use tracera_llvm::inkwell::context::Context;
use tracera_llvm::{Error, NativeMath, RemoveArgs, parse_module};
use tracera_testing::llvm::SHAPES;

const SIZES: [usize; 4] = [6_250, 12_500, 25_000, 50_000];

fn main() -> Result<(), Error> {
    let heads = SIZES.map(|size| format!(" {size} |")).concat();
    println!("| Module |{heads}\n|---|{}", "---:|".repeat(SIZES.len()));
    for shape in SHAPES {
        print!("| {} |", shape.name);
        for size in SIZES {
            let ir = (shape.generate)(size);
            let mut least = Duration::MAX;
            for _ in 0..3 {
                least = least.min(time(&ir, shape.has_kernels)?);
            }
            print!(" {} ms |", least.as_millis());
        }
        println!();
    }
    Ok(())
}

fn time(ir: &str, has_kernels: bool) -> Result<Duration, Error> {
    let context = Context::create();
    let module = parse_module(&context, ir.as_bytes(), "generated")?;
    let start = Instant::now();
    if has_kernels {
        RemoveArgs::unused_of_all_kernels().run(&module)?;
    } else {
        NativeMath::all().run(&module)?;
    }
    Ok(start.elapsed())
}
