#!/usr/bin/env bash
# Both halves of the project at once: clang turns C into LLVM IR, tracera-opt optimises it, LLVM
# makes WebAssembly of it, and Cranelift compiles that with the tracera allocator and runs it.
#
# Needs clang-22, lld-22, wasi-libc and libclang-rt-22-dev-wasm32. $TRACERA and $TRACERA_OPT name
# the two commands if they are not in target/release.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
release=$here/../../../../target/release
tracera=${TRACERA:-$release/tracera}
tracera_opt=${TRACERA_OPT:-$release/tracera-opt}

fail() {
    echo "error: $*" >&2
    exit 1
}
command -v "$tracera" >/dev/null || fail "no $tracera; run \`cargo build --release\`"
command -v "$tracera_opt" >/dev/null || fail "no $tracera_opt; run \`cargo build --release -p tracera-llvm\`"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Clang runs none of its own passes, so all optimisation of the IR is tracera-opt's.
clang=(clang-22 --target=wasm32-wasi -Wno-deprecated -msimd128 -O2 -Xclang -disable-llvm-passes)

"${clang[@]}" -c -emit-llvm "$here/orbits.c" -o "$work/plain.bc"
"$tracera_opt" "$work/plain.bc" --passes 'remove-args<kernel=crc32>' -O3 --loop-vectorize \
    --slp-vectorize -S -o "$work/optimised.ll"
grep -q '^define.*@crc32([^,]*) ' "$work/optimised.ll" || fail "crc32 kept its unused argument"
grep -q '<4 x i32>' "$work/optimised.ll" || fail "no loop was vectorised"
"${clang[@]}" "$work/optimised.ll" -o "$work/orbits.wasm"

"$tracera" run --allocator trace --check "$work/orbits.wasm" | tee "$work/output.txt"
diff -u "$here/expected.txt" "$work/output.txt" || fail "the output is wrong"
echo "The output is as expected."
