#!/usr/bin/env bash
#SBATCH --job-name=es-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --mem-per-cpu=500M
#SBATCH --time=01:00:00
# Several nodes, with a rank for each task.
# Usage, with es-train on PATH: sbatch nodes_srun.sbatch [TASK [flags]]

# Open MPI, which is installed with es-controller, needs pmix. For MPICH, use pmi2.
exec srun --mpi=pmix --kill-on-bad-exit es-train --out "runs/job-$SLURM_JOB_ID" --resume "${@:-car_racing}"
