#!/usr/bin/env bash
#SBATCH --job-name=es-seeds
#SBATCH --array=1-5
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=500M
#SBATCH --time=01:00:00
# A run for each seed of the array. Afterwards: es-report runs/job-ID-seed-*
# Usage, with es-train on PATH: sbatch seeds.sbatch [TASK [flags]]

exec es-train "${@:-car_racing}" --seed "$SLURM_ARRAY_TASK_ID" \
    --out "runs/job-$SLURM_ARRAY_JOB_ID-seed-$SLURM_ARRAY_TASK_ID" --resume
