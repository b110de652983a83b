#!/usr/bin/env bash
# install-frameworks.sh [BUILD]: puts PyTorch and JAX for the CPU into BUILD/frameworks, where the tests look for them.
# They come from conda-forge: PyPI's PyTorch brings all of CUDA, and Debian 12 has an old one and no JAX.
set -euo pipefail

folder=$(realpath -m "${1:-build}/frameworks")
[[ ! -e $folder/complete ]] || exit 0
if ! command -v micromamba >/dev/null; then
    echo "micromamba is not installed, so PyTorch and JAX are tested only if the tests' own Python has them."
    exit 0
fi

# The extension module serves only the version of Python that it was built for.
version=$("${KRYLITH_PYTHON:-/usr/bin/python3}" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
echo "Installing PyTorch and JAX in $folder"
rm -rf "$folder"
micromamba create --yes --quiet --no-pyc --prefix "$folder" --override-channels --channel conda-forge \
    "python=$version" 'pytorch=*=cpu_generic*' 'jaxlib>=0.8=cpu*' jax pytest
touch "$folder/complete"
