#!/usr/bin/env bash
#SBATCH --job-name=es-train
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=500M
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
# A run longer than the time limit: it saves, requeues itself and goes on until a stop rule is met.
# Usage, with es-train on PATH: sbatch requeue.sbatch [TASK [flags]]

es-train --out "runs/job-$SLURM_JOB_ID" --resume "${@:-car_racing}" &
trainer=$!
trap 'signalled=1; kill -USR1 "$trainer"' USR1
# A signal ends the wait, but not yet the trainer.
while signalled=0; wait "$trainer"; code=$?; ((signalled && code > 128)); do :; done

# 75 is "stopped, resumable". scancel ends this shell too, so a cancelled job never gets here.
if ((code == 75)); then
    exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$code"
