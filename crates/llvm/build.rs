//! Compiles every C++ file in `cpp/` against the LLVM that `llvm-sys` found.

use std::error::Error;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=cpp");
    let llvm_config = env::var_os("DEP_LLVM_22_CONFIG_PATH").ok_or(
        "LLVM 22 was not found: install it (on Debian, llvm-22-dev) or set LLVM_SYS_221_PREFIX",
    )?;
    let ask = |flag| -> Result<String, Box<dyn Error>> {
        let answer = Command::new(&llvm_config).arg(flag).output()?;
        Ok(String::from_utf8(answer.stdout)?.trim().to_owned())
    };

    let mut build = cc::Build::new();
    // The wrappers only forward to LLVM, so optimising them would cost build time for nothing.
    build.cpp(true).opt_level(0).debug(false);
    build.flag("-isystem").flag(ask("--includedir")?);
    build.flag("-fvisibility-inlines-hidden");
    // These hold the language standard, `-fno-exceptions` and the definitions that fix LLVM's ABI.
    for flag in ask("--cxxflags")?.split_whitespace() {
        if flag.starts_with('-') && !flag.starts_with("-I") {
            build.flag(flag);
        }
    }
    if ask("--assertion-mode")? == "OFF" {
        build.define("NDEBUG", None);
    }

    let mut sources = Vec::new();
    for entry in fs::read_dir("cpp")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "cpp") {
            sources.push(path);
        }
    }
    sources.sort();
    build.files(sources).try_compile("tracera_llvm_wrappers")?;
    Ok(())
}
