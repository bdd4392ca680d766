#!/usr/bin/env bash
# Test the Windows wheel under Wine, or the ARM wheel under qemu, and compare its predictions with
# those of the wheel for Linux on x86-64. `make test-windows` and `make test-arm` run this script.
# It needs Debian or Ubuntu on x86-64, and micromamba, which fetches the other platform's Python.
set -euo pipefail
cd "$(dirname "$0")/.."

system=$1
shift
home=$PWD/.venv-$system
tools=$PWD/.venv-wheels/bin
version=3.12
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

if ! command -v micromamba >/dev/null; then
    echo "Install micromamba, which fetches the Python to emulate." >&2
    exit 2
fi

# Usage: need_program PROGRAM PACKAGE...
need_program() {
    if ! command -v "$1" >/dev/null; then
        as_root=$([ "$(id -u)" = 0 ] || echo sudo)
        $as_root apt-get update -qq
        $as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "${@:2}" >/dev/null
    fi
}

# Usage: fetch_python CONDA_PLATFORM PACKAGE...
fetch_python() {
    micromamba create -qy -p "$home/python" -c conda-forge --platform "$1" "python=$version" "${@:2}"
}

# Usage: install_wheel UV_PLATFORM FOLDER WHEEL
install_wheel() {
    "$tools/uv" pip install --quiet --python "$tools/python" --python-version $version \
        --python-platform "$1" --target "$2" --reinstall-package ginigrove "$3" pytest pandas
}

set_up_windows() {
    need_program wine wine wine64
    export WINEPREFIX=$home/wine WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml='
    python=(wine "$home/python/python.exe")
    tests=(tests/forest tests/cli/test_platforms.py)
    if [ ! -e "$home/ready" ]; then
        rm -rf "$home/python"
        fetch_python win-64
        # Under Wine the first does not work, and the second hides Lib.
        rm -rf "$home/python/DLLs/_wmi.pyd" "$home/python/lib"
        # Polars needs this library, which Wine 8 lacks.
        printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$home/random.def"
        (
            cd "$home"
            "$tools/python" -m ziglang dlltool -m i386:x86-64 -D random -d random.def -l random.lib
            "$tools/python" -m ziglang lld-link -dll -noentry -machine:x64 -def:random.def \
                random.lib -out:python/bcryptprimitives.dll
        )
        wine wineboot --init >/dev/null 2>&1
    fi
    install_wheel windows "$home/python/Lib/site-packages" dist/ginigrove-*-win_amd64.whl
}

set_up_arm() {
    need_program qemu-aarch64 qemu-user
    python=("$home/python/bin/emulated")
    # Emulation is about ten times as slow, so the other tests of the forest are left out.
    tests=(tests/forest/test_{exact_splits,prediction,right_values,shapley}.py)
    if [ ! -e "$home/ready" ]; then
        CONDA_OVERRIDE_GLIBC=2.28 fetch_python linux-aarch64 sysroot_linux-aarch64=2.28
        # With -0 this script becomes sys.executable, so that child processes are emulated too.
        cat >"${python[0]}" <<END
#!/bin/sh
exec qemu-aarch64 -cpu neoverse-n1 -L "$home/python/aarch64-conda-linux-gnu/sysroot" \\
    -0 "${python[0]}" "$home/python/bin/python$version" "\$@"
END
        chmod +x "${python[0]}"
    fi
    install_wheel aarch64-manylinux_2_28 "$home/python/lib/python$version/site-packages" \
        dist/ginigrove-*-manylinux_2_17_aarch64.whl
}

mkdir -p "$home"
"set_up_$system"
touch "$home/ready"

"$tools/uv" venv --quiet --allow-existing --python "$tools/python" "$home/native"
"$tools/uv" pip install --quiet --python "$home/native" --reinstall-package ginigrove \
    dist/ginigrove-*-manylinux_2_17_x86_64.whl

results=.venv-$system/results
rm -rf "$results"
mkdir -p "$results/native" "$results/emulated"
"$home/native/bin/python" scripts/write_results.py "$results/native"
# Wine's Python cannot always use the streams that it inherits, but it can use pipes.
true | "${python[@]}" scripts/write_results.py "$results/emulated" "$results/native" 2>&1 | cat

[ $# -gt 0 ] || set -- tests/jit tests/metrics/test_pairs.py "${tests[@]}"
true | GINIGROVE_REQUIRE_WHEEL=1 "${python[@]}" -m pytest -q -p no:cacheprovider "$@" 2>&1 | cat
