#!/usr/bin/env bash
# install-packages.sh GROUP...: installs the Debian or Ubuntu packages of these groups that are missing.
set -euo pipefail

declare -A groups=(
    [build]="g++ make cmake openmpi-bin libopenmpi-dev libhdf5-dev zlib1g-dev libfmt-dev nlohmann-json3-dev
             libboost-program-options-dev libopenblas-dev liblapacke-dev libtrilinos-zoltan-dev
             libmumps-ptscotch-dev libmatio-dev liblzf-dev libscalapack-openmpi-dev libgtest-dev libgmock-dev
             libarchive-dev python3-pip"
    [test]="python3-pytest python3-h5py python3-scipy python3-matplotlib python3-mpi4py gfortran pkg-config
            libpetsc-real-dev python3-petsc4py python3-petsc4py-real scalapack-mpi-test"
    [petsc]="libpetsc-real-dev pkg-config"
    [python]="python3-dev python3-venv pybind11-dev"
    [slurm]="slurm-wlm munge iproute2"
    [package]="dpkg-dev file"
    [packaging-test]="ccache git"
    [lint]="clang-14 clang-format-14 clang-tidy-14 libomp-14-dev libclang-rt-14-dev shellcheck"
)

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed; docs/building.md lists what Krylith needs."
    exit 0
fi

missing=()
for group in "$@"; do
    for package in ${groups[$group]}; do
        status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null || true)
        [[ $status == installed* ]] || missing+=("$package")
    done
done
((${#missing[@]} > 0)) || exit 0

echo "Installing: ${missing[*]}"
as_root=()
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "That needs root or sudo. Without them, use 'make build' or plain CMake: see docs/building.md." >&2
        exit 1
    fi
    as_root=(sudo)
fi
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
