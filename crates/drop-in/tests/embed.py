"""Uses PyPI's wasmtime as any program would, with its cache on.

`embed.py PROGRAM ARGUMENT...` runs a WASI module, or a component if the name ends in .wat.
"""

import sys

from wasmtime import Config, Engine, Linker, Module, Store, WasiConfig, component
from wasmtime import Func as CoreFunc


def run_module(engine: Engine, store: Store, path: str) -> None:
    linker = Linker(engine)
    linker.define_wasi()
    start = linker.instantiate(store, Module.from_file(engine, path)).exports(store)["_start"]
    assert isinstance(start, CoreFunc)
    start(store)


def run_component(engine: Engine, store: Store, path: str) -> None:
    linker = component.Linker(engine)
    linker.add_wasip2()
    instance = linker.instantiate(store, component.Component.from_file(engine, path))
    command = instance.get_export_index(store, "wasi:cli/run@0.2.0")
    index = instance.get_export_index(store, "run", command)
    assert index is not None
    run = instance.get_func(store, index)
    assert run is not None
    run(store)


def main(arguments: list[str]) -> None:
    config = Config()
    config.cache = True
    engine = Engine(config)
    wasi = WasiConfig()
    wasi.argv = arguments
    wasi.inherit_stdout()
    store = Store(engine)
    store.set_wasi(wasi)
    run = run_component if arguments[0].endswith(".wat") else run_module
    run(engine, store, arguments[0])


if __name__ == "__main__":
    main(sys.argv[1:])
