#!/usr/bin/env bash
# race_nvblas.sh LIBKRYLITH_BLAS [ORDER [TILE[+pin]...]]: times one program's dgemm under our library, and under NVBLAS
# with each of these tile sizes; "+pin" lets NVBLAS pin the arrays. Both get the first GPU. Set NVBLAS to the path of
# libnvblas.so if it is not under /usr/local/cuda.
set -euo pipefail
ours=$(realpath "$1")
order=${2:-16384}
settings=("${@:3}")
((${#settings[@]} > 0)) || settings=({2048,4096,8192,16384}{,+pin})
nvblas=${NVBLAS:-/usr/local/cuda/lib64/libnvblas.so}

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cc -O2 -fopenmp "$(dirname "$0")/time_dgemm.c" -o "$folder/time_dgemm" -l:libopenblas.so.0 -lm
openblas=$(ldd "$folder/time_dgemm" | awk '/libopenblas/ { print $3 }')

race() {
    local TIMEFORMAT=', whole program %2R s'
    printf '%-18s' "$1"
    time env "${@:2}" "$folder/time_dgemm" "$order" 3
} 2>&1

race Krylith LD_PRELOAD="$ours" KRYLITH_BLAS_DEVICE=gpu
for setting in "${settings[@]}"; do
    {
        echo "NVBLAS_LOGFILE $folder/log"
        echo "NVBLAS_CPU_BLAS_LIB $openblas"
        echo "NVBLAS_GPU_LIST 0"
        echo "NVBLAS_TILE_DIM ${setting%+pin}"
        [[ $setting != *+pin ]] || echo NVBLAS_AUTOPIN_MEM_ENABLED
    } >"$folder/nvblas.conf"
    race "NVBLAS $setting" LD_PRELOAD="$nvblas" NVBLAS_CONFIG_FILE="$folder/nvblas.conf" | sed -z 's/\[NVBLAS\][^\n]*\n//g'
done
