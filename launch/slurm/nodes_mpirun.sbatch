#!/usr/bin/env bash
#SBATCH --job-name=es-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --mem-per-cpu=500M
#SBATCH --time=01:00:00
# Several nodes on the site's MPI, which knows its network.
# Usage, with es-train on PATH and then the site's MPI module loaded: sbatch nodes_mpirun.sbatch [TASK [flags]]

# mpi4py must load the library that belongs to the site's mpirun, not the venv's. It tries these folders in turn, and
# for the empty name at the end it asks the system. The list goes through env, as Open MPI passes no variables on.
site=$(dirname "$(readlink -f "$(command -v mpirun)")")/..
trainer=(env "MPI4PY_LIBMPI=${MPI4PY_LIBMPI:-$site/lib:$site/lib64:$site/lib/release:}" "$(command -v es-train)")
exec mpirun -np "$SLURM_NTASKS" "${trainer[@]}" --out "runs/job-$SLURM_JOB_ID" --resume "${@:-car_racing}"
