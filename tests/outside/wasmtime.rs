//! A user's program, which `scripts/test-outside` builds against each release of Wasmtime. It runs
//! a WASI program with the patch alone, under Ion, and after the manual's recipe.

use wasmtime::{Caller, Engine, Extern, Linker, Module, Result, Store};

const WASI: &str = "wasi_snapshot_preview1";

/// The program's memory, and what it has printed.
type Guest<'a> = Caller<'a, Vec<u8>>;

fn memory<'a>(guest: &'a mut Guest) -> (&'a mut [u8], &'a mut Vec<u8>) {
    let memory = guest.get_export("memory").and_then(Extern::into_memory);
    memory.unwrap().data_and_store_mut(guest)
}

fn store(guest: &mut Guest, address: u32, bytes: &[u8]) {
    memory(guest).0[address as usize..][..bytes.len()].copy_from_slice(bytes);
}

/// As much of WASI as gives a program the arguments `p 1` and takes its output. Wasmtime's own would
/// double the time of each build.
fn add_wasi(linker: &mut Linker<Vec<u8>>) -> Result<()> {
    linker.func_wrap(
        WASI,
        "args_sizes_get",
        |mut guest: Guest, count: u32, size: u32| {
            store(&mut guest, count, &2u32.to_le_bytes());
            store(&mut guest, size, &4u32.to_le_bytes());
            0
        },
    )?;
    linker.func_wrap(
        WASI,
        "args_get",
        |mut guest: Guest, list: u32, text: u32| {
            store(
                &mut guest,
                list,
                [text, text + 2].map(u32::to_le_bytes).as_flattened(),
            );
            store(&mut guest, text, b"p\x001\0");
            0
        },
    )?;
    linker.func_wrap(
        WASI,
        "fd_write",
        |mut guest: Guest, _: u32, parts: u32, count: u32, written: u32| {
            let (bytes, printed) = memory(&mut guest);
            let word = |at: u32| u32::from_le_bytes(bytes[at as usize..][..4].try_into().unwrap());
            let mut total = 0;
            for part in (0..count).map(|index| parts + 8 * index) {
                printed.extend(&bytes[word(part) as usize..][..word(part + 4) as usize]);
                total += word(part + 4);
            }
            store(&mut guest, written, &total.to_le_bytes());
            0
        },
    )?;
    // The error `badf`: no folder is open.
    linker.func_wrap(WASI, "fd_prestat_get", |_: u32, _: u32| 8)?;
    Ok(())
}

/// Compiles and runs the program that the argument names, and gives what it printed.
fn output() -> Result<Vec<u8>> {
    let engine = Engine::default();
    let module = Module::from_file(&engine, std::env::args().nth(1).unwrap())?;
    let (mut store, mut linker) = (Store::new(&engine, Vec::new()), Linker::new(&engine));
    add_wasi(&mut linker)?;
    linker.define_unknown_imports_as_default_values(&mut store, &module)?;
    let instance = linker.instantiate(&mut store, &module)?;
    let start = instance.get_typed_func::<(), ()>(&mut store, "_start")?;
    start.call(&mut store, ())?;
    Ok(store.into_data())
}

fn main() -> Result<()> {
    use tracera::cranelift::{reset_totals, uninstall};
    let printed = output()?;
    let totals = reset_totals();
    assert!(!printed.is_empty() && totals.functions > 50 && totals.second_tries == 0);

    uninstall();
    assert!(output()? == printed && reset_totals().functions == 0);

    include!("recipe.rs");
    reset_totals();
    assert!(output()? == printed && reset_totals().functions == totals.functions);
    println!("   {}; {totals}", String::from_utf8(printed)?.trim());
    Ok(())
}
