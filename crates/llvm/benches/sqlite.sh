#!/usr/bin/env bash
# Times tracera-opt against opt-22 on SQLite's unoptimised bitcode, and checks that both write the
# same module. Build first, with `cargo build --release -p tracera-llvm`.
#
#   crates/llvm/benches/sqlite.sh [RUNS [SQLITE3_C]]
#
# The two take turns, and each figure is the least wall time of RUNS (by default 3). Without
# SQLITE3_C, the test bed's copy is fetched.
set -euo pipefail
runs=${1:-3}
source=${2:+$(realpath "$2")}
cd "$(dirname "$0")/../../.."
work=target/llvm-bench
mkdir -p $work

if [ -z "$source" ]; then
    scripts/fetch-testbed sqlite
    source=$(echo testbed/build/libsqlite3-sys-*/sqlite3/sqlite3.c)
fi
clang-22 -w -O2 -Xclang -disable-llvm-passes -c -emit-llvm "$source" -o $work/in.bc

# milliseconds COMMAND...
milliseconds() {
    local start
    start=$(date +%s%N)
    "$@" || exit
    echo $((($(date +%s%N) - start) / 1000000))
}

ours=() theirs=()
for ((run = 0; run < runs; run++)); do
    theirs+=("$(milliseconds opt-22 $work/in.bc -O2 -o $work/theirs.bc)")
    ours+=("$(milliseconds target/release/tracera-opt $work/in.bc -O2 --loop-vectorize --slp-vectorize -o $work/ours.bc)")
done
least() { printf '%s\n' "$@" | sort -n | head -1; }
echo "opt-22, ms:      ${theirs[*]}"
echo "tracera-opt, ms: ${ours[*]}"
awk "BEGIN { printf \"ratio of the least: %.3f\n\", $(least "${ours[@]}") / $(least "${theirs[@]}") }"

# opt also stores the order of each value's uses, which shows in comments.
for side in ours theirs; do
    llvm-dis-22 <$work/$side.bc | sed 's/ *; preds = .*//' >$work/$side.ll
done
cmp $work/ours.ll $work/theirs.ll
echo "Both wrote the same module."
