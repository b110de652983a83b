#!/usr/bin/env bash
# launch.sh RANKS PROGRAM [ARGUMENT...]: runs a program on ranks of this machine, over shared memory.
set -eu
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
ranks=$1
shift
# Jobs that share this folder can remove it while another is starting.
export OMPI_MCA_orte_top_session_dir=${TMPDIR:-/tmp}/ompi.$$
exec mpirun --quiet --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader \
    --mca btl_vader_single_copy_mechanism none --mca mpi_yield_when_idle 1 -n "$ranks" "$@"
