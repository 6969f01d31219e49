# shellcheck shell=bash
# Sourced by the scripts that use tracera by its git address.

# snapshot CHECKOUT FOLDER: makes a repository that holds the working tree as it is now, committed or not.
snapshot() {
    git init -q "$2"
    git -C "$1" --git-dir="$2/.git" --work-tree="$1" add -A
    commit "$2"
    git -C "$2" checkout -q .
}

# commit FOLDER: commits what is staged there.
commit() {
    git -C "$1" -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -q -m snapshot
}
