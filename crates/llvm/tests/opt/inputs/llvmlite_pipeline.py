"""Optimises the module on standard input with llvmlite, as an oracle for tests.

Arguments: module or function, the level, the inlining threshold, 0 or 1 for the loop
and for the SLP vectoriser, and then any options for LLVM.
"""

import sys

from llvmlite import binding as llvm


def main() -> None:
    level, threshold, loops, slp = map(int, sys.argv[2:6])
    for option in sys.argv[6:]:
        llvm.set_option("llvmlite", option)
    llvm.initialize_all_targets()
    module = llvm.parse_assembly(sys.stdin.read())
    machine = llvm.Target.from_triple(module.triple).create_target_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=level)
    tuning.inlining_threshold = threshold
    tuning.loop_vectorization = bool(loops)
    tuning.slp_vectorization = bool(slp)
    if sys.argv[1] == "module":
        builder = llvm.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(module, builder)
    else:
        for function in module.functions:
            if not function.is_declaration:
                builder = llvm.create_pass_builder(machine, tuning)
                builder.getFunctionPassManager().run(function, builder)
    print(module, end="")


if __name__ == "__main__":
    main()
