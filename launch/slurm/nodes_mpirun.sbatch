#!/usr/bin/env bash
#SBATCH --job-name=es-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --mem-per-cpu=500M
#SBATCH --time=01:00:00
# Several nodes on the site's MPI, which knows its network.
# Usage, with es-train on PATH and then the site's MPI module loaded: sbatch nodes_mpirun.sbatch [TASK [flags]]

# mpi4py then takes the site's library, not the venv's. For MPICH or Intel MPI, set it to mpich.
# It goes through env, as Open MPI passes no variables to other hosts.
trainer=(env "MPI4PY_MPIABI=${MPI4PY_MPIABI:-openmpi}" "$(command -v es-train)")
exec mpirun -np "$SLURM_NTASKS" "${trainer[@]}" --out "runs/job-$SLURM_JOB_ID" --resume "${@:-car_racing}"
