# shellcheck shell=bash
# Sourced by the scripts that run programs with tracera inside, in a scratch folder and with TRACERA_REPORT=1.

fail() {
    echo "${0##*/}, line ${BASH_LINENO[1]}: $*" >&2
    [ ! -e out ] || tail -n 20 out err >&2
    exit 1
}

# succeeds COMMAND... and fails COMMAND... leave its output in the files `out` and `err`. A second try would
# hide a bug, so neither allows one.
succeeds() { "$@" >out 2>err || fail "$* failed" && needed_one_try; }
fails() { ! "$@" >out 2>err || fail "$* succeeded" && needed_one_try; }
needed_one_try() { ! grep -q 'second tries: [1-9]\|second try' out err || fail "tracera needed a second try"; }

printed() { [ "$(cat out)" = "$(printf '%s\n' "$@")" ] || fail "the output is not: $*"; }
said() { grep -q -- "$1" out err || fail "nothing matches: $1"; }
never_said() { ! grep -q -- "$1" out err || fail "something matches: $1"; }
tracera_worked() { said '^tracera .* is in effect' && said '^tracera .*: functions: [1-9].* second tries: 0, refusals: 0,'; }
tracera_rested() { said '^tracera .*: functions: 0,'; }
ion_worked() { said '^tracera .* is switched off' && tracera_rested; }
