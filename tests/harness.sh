# Sourced by the shell tests. It sets $root and $geometry_directory, and changes to a temporary directory
# that is removed on exit.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
geometry_directory=$root/examples/geometries
example_endpoints=("$geometry_directory/ethyl-formate.xyz" "$geometry_directory/ethylene-and-formic-acid.xyz")
scratch_directory=$(mktemp -d)
trap 'rm -rf "$scratch_directory"' EXIT
cd "$scratch_directory"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Usage: expect_failure MESSAGE COMMAND...
# The command must fail and print MESSAGE on standard error. Its output is kept in failure.out and failure.err.
expect_failure() {
    local message=$1
    shift
    if "$@" >failure.out 2>failure.err; then fail "$* succeeded"; fi
    grep -qF -- "$message" failure.err || fail "$* did not print '$message', but: $(cat failure.err)"
}

# Usage: pack_crate FILE
# Every packaged file has the same old modification time, so Cargo reuses the build of the checkout.
pack_crate() {
    cargo package --quiet --locked --allow-dirty --no-verify --manifest-path "$root/Cargo.toml" --target-dir packed
    mv packed/package/oard-*.crate "$1"
}

# Usage: unpack_crate DIRECTORY
unpack_crate() {
    pack_crate oard.crate
    mkdir "$1"
    tar -xzf oard.crate -C "$1" --strip-components=1
}
