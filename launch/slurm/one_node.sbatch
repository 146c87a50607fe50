#!/usr/bin/env bash
#SBATCH --job-name=es-train
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=500M
#SBATCH --time=01:00:00
# One node: es-train forks and supervises its own ranks.
# Usage, with es-train on PATH: sbatch one_node.sbatch [TASK [flags]]

# With exec, Slurm's signals reach the trainer. A later --out wins over this one.
exec es-train --out "runs/job-$SLURM_JOB_ID" --resume "${@:-car_racing}"
