#!/usr/bin/env bash
# with-slurm.sh COMMAND [ARGUMENT...]: runs a command beside a one-node Slurm of its own, with two pretended GPUs.
# It needs root. Slurm lives in a temporary folder and in namespaces that have loopback alone and end with the command.
set -euo pipefail

if [[ -z ${SLURM_TEST_FOLDER:-} ]]; then
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    SLURM_TEST_FOLDER=$folder unshare --net --pid --fork --kill-child --mount-proc "$0" "$@"
    exit
fi

folder=$SLURM_TEST_FOLDER
host=$(hostname -s)
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, getaddrinfo takes the machine to have no IPv4
mkdir "$folder"/{state,spool}
chmod 755 "$folder"
touch "$folder"/gpu{0,1}

export SLURM_CONF=$folder/slurm.conf
echo "Name=gpu File=$folder/gpu[0-1]" >"$folder/gres.conf"
cat >"$SLURM_CONF" <<END
ClusterName=krylith
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=root
# A job that was queued again waits for its credential to expire.
AuthInfo=socket=$folder/munge.socket,cred_expire=5
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
TmpFS=$folder
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=16 Gres=gpu:2
PartitionName=test Nodes=$host Default=YES
END

await() {
    for _ in {1..300}; do
        "$@" && return
        sleep 0.1
    done
    tail "$folder"/*.log >&2
    return 1
}
is_idle() { [[ $(sinfo -h -o %t 2>/dev/null) == idle ]]; }

mungekey --create --keyfile="$folder/munge.key"
munged --foreground --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
    --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" &>"$folder/munge.log" &
await test -S "$folder/munge.socket"
slurmctld -D &>"$folder/slurmctld.log" &
slurmd -D &>"$folder/slurmd.log" &
await is_idle

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMP_NUM_THREADS=1 \
    OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 \
    OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_mpi_yield_when_idle=1
"$@" || { tail "$folder"/*.log >&2 && exit 1; }
