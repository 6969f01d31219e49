//! Times `check-collectives` on generated programs of two sizes, and one check of the runtime.
//! With the argument `analysis` or `runtime` it does only that half. It prints Markdown tables.

use std::error::Error;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use tracera_llvm::inkwell::context::Context;
use tracera_llvm::{check_collectives, parse_module};

const SIZES: [usize; 2] = [1_000, 10_000];

/// MPICH's declarations, as far as they are used.
const PRELUDE: &str = "#define W 0x44000000\n#define INT 0x4c000405
int MPI_Comm_rank(int, int *), MPI_Comm_size(int, int *), MPI_Barrier(int), work(int);
int MPI_Bcast(void *, int, int, int, int), MPI_Comm_split(int, int, int, int *);
static int rank, size;
static void share(int *value) { MPI_Bcast(value, 1, INT, 0, W); }
static void f0(int x) { if (x == 1) MPI_Barrier(W); }
";

/// A name, then what is repeated outside `main` and in it, then the end of `main`. In the repeated
/// parts `@` is the number of the repeat and `^` is the one before.
const SHAPES: [[&str; 4]; 6] = [
    [
        "Solvers called in a row",
        "static void f@(int x) { int n = work(rank); share(&n);
            for (int i = 0; i < n; i++) { if (rank == i) { work(x); share(&x); } else share(&x); } }",
        "f@(size);",
        "f0(rank);",
    ],
    ["A chain of calls", "static void f@(int x) { MPI_Barrier(W); f^(x + 1); }", "", "f@(rank);"],
    ["Each function calls the next twice", "static void f@(int x) { f^(x); f^(x + 1); }", "", "f@(rank);"],
    [
        "A chain, with a global for each function",
        "static int g@; static void f@(int x) { g@ = x; f^(x); if (g@) MPI_Barrier(W); }",
        "",
        "f@(size); f0(rank);",
    ],
    ["One function of early returns", "", "if (rank == @) return 0; MPI_Barrier(W);", ""],
    [
        "Splits, each with a branch on its colour",
        "",
        "{ int part; MPI_Comm_split(W, rank % (@ + 1), 0, &part); if (rank % (@ + 1)) MPI_Barrier(part); }",
        "f0(rank);",
    ],
];

fn main() -> Result<(), Box<dyn Error>> {
    let skips = |other: &str| env::args().any(|argument| argument == other);
    if !skips("runtime") {
        analysis()?;
    }
    if !skips("analysis") {
        runtime()?;
    }
    Ok(())
}

fn output(command: &mut Command) -> Result<Vec<u8>, Box<dyn Error>> {
    let output = command
        .output()
        .map_err(|error| format!("cannot run {command:?}: {error}"))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

fn analysis() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("generated.c");
    println!(
        "| Program | {} repeats | {} repeats | Ratio |\n|---|---:|---:|---:|",
        SIZES[0], SIZES[1]
    );
    for [name, outside, inside, end] in SHAPES {
        let mut times = [Duration::MAX; 2];
        for (size, least) in SIZES.into_iter().zip(&mut times) {
            let fill = |text: &str, i: usize| {
                text.replace('@', &i.to_string())
                    .replace('^', &(i - 1).to_string())
                    + "\n"
            };
            let [outside, inside] =
                [outside, inside].map(|text| (1..=size).map(|i| fill(text, i)).collect::<String>());
            let start = "int main(void) { MPI_Comm_rank(W, &rank); MPI_Comm_size(W, &size);";
            fs::write(
                &path,
                format!("{PRELUDE}{outside}{start}{inside}{}}}", fill(end, size)),
            )?;
            let flags = ["-gline-tables-only", "-c", "-emit-llvm", "-o", "-"];
            let bitcode = output(Command::new("clang-22").args(flags).arg(&path))?;
            for _ in 0..3 {
                let context = Context::create();
                let module = parse_module(&context, &bitcode, name)?;
                let start = Instant::now();
                let warnings = check_collectives(&module);
                *least = start.elapsed().min(*least);
                assert!(!warnings.is_empty(), "{name} has a fault");
            }
        }
        let [small, large] = times.map(|time| time.as_secs_f64() * 1000.0);
        println!(
            "| {name} | {small:.1} ms | {large:.0} ms | {:.1} |",
            large / small
        );
    }
    Ok(())
}

fn runtime() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let program = folder.path().join("program");
    let mut columns = Vec::new();
    for flag in ["--tracera-checks=none", "--tracera-checks=all"] {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/collectives/calls.c");
        let mut compiler = Command::new(env!("CARGO_BIN_EXE_tracera-cc"));
        compiler.env(
            "TRACERA_PLUGIN",
            env::current_exe()?.with_file_name("libtracera_llvm.so"),
        );
        output(
            compiler
                .args(["-O2", "-fopenmp", flag, source, "-o"])
                .arg(&program),
        )?;
        let mut job = Command::new("mpiexec.mpich");
        job.args("-launcher fork -hosts 127.0.0.1 -iface lo -n 2".split(' '))
            .env("UCX_TLS", "self,sm");
        let mut text = output(job.arg(&program))?;
        text.extend(output(
            Command::new(&program)
                .arg("threads")
                .env("OMP_NUM_THREADS", "2"),
        )?);
        columns.push(String::from_utf8(text)?);
    }
    println!("\n| Call, on 2 ranks or threads | Plain | Checked |\n|---|---:|---:|");
    for (plain, checked) in columns[0].lines().zip(columns[1].lines()) {
        let (name, plain) = plain.split_once('=').ok_or("a line without a time")?;
        println!(
            "| {name} | {plain} µs | {} µs |",
            &checked[name.len() + 1..]
        );
    }
    Ok(())
}
