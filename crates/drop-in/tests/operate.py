"""What a service does with PyPI's wasmtime, for comparing that with the wheel: `operate.py JOB [PATH]`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from wasmtime import Config, Engine, Func, Linker, Module, Store, Trap, WasiConfig

# It allocates, so its code depends on the collector.
BOXES = """(module
  (type $box (struct (field i32)))
  (func (export "f") (result i32) (struct.get $box 0 (struct.new $box (i32.const 42)))))"""

# Gives WASI's error number for creating a file in the first open folder.
CREATES = """(module
  (import "wasi_snapshot_preview1" "path_open"
    (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "new")
  (func (export "f") (result i32)
    (call $open (i32.const 3) (i32.const 0) (i32.const 0) (i32.const 3) (i32.const 1)
      (i64.const 64) (i64.const 0) (i32.const 0) (i32.const 8))))"""


def new_engine() -> Engine:
    config = Config()
    config.wasm_gc = True
    config.wasm_function_references = True
    # A pool of threads does not survive a fork.
    config.parallel_compilation = False
    return Engine(config)


def call(engine: Engine, module: Module, wasi: WasiConfig | None = None) -> object:
    store, linker = Store(engine), Linker(engine)
    store.set_wasi(wasi or WasiConfig())
    linker.define_wasi()
    function = linker.instantiate(store, module).exports(store)["f"]
    assert isinstance(function, Func)
    return function(store)


def save(engine: Engine, path: str) -> None:
    Path(path).write_bytes(Module(engine, BOXES).serialize())


def load(engine: Engine, path: str) -> None:
    print(call(engine, Module.deserialize_file(engine, path)))


def create_in(engine: Engine, folder: str) -> None:
    """Says whether a guest can create a file, with the folder read-only and then writable."""
    for is_writable in (False, True):
        wasi = WasiConfig()
        wasi.preopen_dir(folder, ".", fs_mutable=is_writable)
        call(engine, Module(engine, CREATES), wasi)
        print("created" if Path(folder, "new").exists() else "refused")


def trap(engine: Engine) -> None:
    try:
        call(engine, Module(engine, '(module (func (export "f") unreachable))'))
    except Trap as error:
        print(error)


def fork(engine: Engine) -> None:
    """Compiles once, and twice more in a worker that ends as those of `multiprocessing` do."""
    Module(engine, BOXES)
    worker = os.fork()
    if worker == 0:
        for _ in range(2):
            Module(engine, BOXES)
        os._exit(0)
    assert os.waitpid(worker, 0)[1] == 0
    print(os.getpid(), worker)


def wait(engine: Engine, pipe: str) -> None:
    """With the library loaded, waits for the pipe to be opened and closed. Then it compiles."""
    Path(pipe).read_text()
    print(call(engine, Module(engine, BOXES)))


JOBS: dict[str, Callable[..., None]] = {
    "save": save,
    "load": load,
    "create-in": create_in,
    "trap": trap,
    "fork": fork,
    "wait": wait,
}

if __name__ == "__main__":
    JOBS[sys.argv[1]](new_engine(), *sys.argv[2:])
