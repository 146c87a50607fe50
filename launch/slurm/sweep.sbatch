#!/usr/bin/env bash
#SBATCH --job-name=es-sweep
#SBATCH --array=1-4
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=500M
#SBATCH --time=01:00:00
# The tasks of the array share the runs of one sweep, and the last to finish writes the report.
# Usage, with es-sweep on PATH: sbatch sweep.sbatch [TASK [flags]]

if [ $# = 0 ]; then set -- car_racing --seeds 1-16; fi
exec es-sweep --out "runs/job-$SLURM_ARRAY_JOB_ID" --resume "$@"
