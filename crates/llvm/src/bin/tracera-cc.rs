//! `tracera-cc`: `mpicc` with checks of collectives.

fn main() -> std::process::ExitCode {
    tracera_llvm::cc::main("tracera-cc", "clang-22")
}
