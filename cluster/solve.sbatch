#!/usr/bin/env bash
# Solves a system with one rank on each GPU. From Krylith's folder:
#
#     sbatch cluster/solve.sbatch system.h5 -o x.h5 --report report.json
#
# The words after the script's name go to `krylith solve`. Set KRYLITH if the program lies elsewhere.
#
# Site settings. Keep --ntasks-per-node equal to --gpus-per-node, and add --account and --partition if you need them.
#SBATCH --job-name=krylith
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=00:30:00
#SBATCH --output=%x-%j.log
set -euo pipefail
# module load gcc openmpi cuda nccl hdf5 openblas

# Every rank must see all GPUs of its node, or NCCL loses NVLink: so --gpu-bind=none, and never --gpus-per-task.
# srun does not inherit --cpus-per-task from sbatch.
exec srun --mpi=pmix --gpu-bind=none --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit \
    "${KRYLITH:-$SLURM_SUBMIT_DIR/build/bin/krylith}" solve "$@"
