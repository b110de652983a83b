#!/usr/bin/env bash
# Stands in for the program in a job whose solve is to outlast its time, at no cost to the processor. The real program
# runs until it has saved once, and is then stopped until SIGUSR1 reaches it. A job that has restarted runs freely.
if ((${SLURM_RESTART_COUNT:-0} == 0)); then
    (
        trap '' USR1
        until compgen -G '*.checkpoint' >/dev/null; do sleep 0.01; done
        kill -STOP $$
        touch "paused-$$"
        while pending=$(sed -n 's/^ShdPnd:\s*/0x/p' /proc/$$/status) && ! ((pending >> ($(kill -l USR1) - 1) & 1)); do
            sleep 0.2
        done
        kill -CONT $$
    ) &>/dev/null &
fi
exec "$REAL_KRYLITH" "$@" --checkpoint-interval 0.1
