# Sourced with $check_guess set. Builds and runs a host project from a copy outside the checkout.
source "$(dirname "${BASH_SOURCE[0]}")/../harness.sh"
mkdir host
cp "$root/tests/consumer/CMakeLists.txt" "$root"/examples/guess.* host

# Usage: expect_accurate_guess PROGRAM
expect_accurate_guess() {
    "$@" "${example_endpoints[@]}" | "$check_guess" "$geometry_directory/ethyl-formate-ts.xyz"
}

# Usage: build_host BUILD_DIRECTORY LANGUAGE [CMAKE_OPTION...]
build_host() {
    cmake -S host -B "$1" -DLANGUAGE="$2" "${@:3}"
    cmake --build "$1"
    expect_accurate_guess "$1/host"
}
