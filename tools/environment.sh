# Source this with $root set. It creates the tools' pinned Python environment once, and puts it first on PATH.
requirements_checksum=$(cat "$root"/tools/requirements*.txt | cksum | cut -d' ' -f1)
venv=${XDG_CACHE_HOME:-$HOME/.cache}/oard/tools-$requirements_checksum
if [ ! -e "$venv/ready" ]; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check \
        -r "$root/tools/requirements.txt" -r "$root/tools/requirements-dev.txt"
    touch "$venv/ready"
fi
# The molecules are too small to gain from threads; --jobs runs searches in parallel.
export PATH=$venv/bin:$PATH PYTHONPATH=$root/tools OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# Makes `import oard` use this source tree. It builds the library and the executable, and exports their
# paths, except where OARD_LIBRARY and OARD are already set.
use_source_package() {
    local release_directory=${CARGO_TARGET_DIR:-$root/target}/release
    if [ -z "${OARD_LIBRARY:-}" ] || [ -z "${OARD+set}" ]; then
        cargo build --release --locked --manifest-path "$root/Cargo.toml"
    fi
    export OARD_LIBRARY=${OARD_LIBRARY:-$release_directory/liboard.so} OARD=${OARD-$release_directory/oard}
    export PYTHONPATH=$PYTHONPATH:$root/bindings/python
}
