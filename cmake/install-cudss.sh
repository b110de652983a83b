#!/usr/bin/env bash
# Puts NVIDIA's wheel of cuDSS into build/cudss, if there is a CUDA toolkit and CUDSS_ROOT names no other copy.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v nvcc >/dev/null || [[ -n ${CUDSS_ROOT:-} || -d build/cudss/nvidia ]]; then
    exit 0
fi
cuda=$(nvcc --version | sed -nE 's/.*release ([0-9]+)\..*/\1/p')
echo "Installing cuDSS for CUDA $cuda into build/cudss"
python3 -m pip install --quiet --no-deps --target build/cudss "nvidia-cudss-cu$cuda>=1,<2"
