//! `tracera-cxx`: `mpicxx` with checks of collectives.

fn main() -> std::process::ExitCode {
    tracera_llvm::cc::main("tracera-cxx", "clang++-22")
}
