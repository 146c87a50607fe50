#!/usr/bin/env bash
# Runs the launcher's tests on the two MPI stacks that the default install does not have.
# Usage, with the development venv active: checks/mpi_stacks.sh [mpich|system]...
# "system" needs the distribution's Open MPI in /usr/bin (Debian: apt-get install openmpi-bin).
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- mpich system

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
for stack in "$@"; do
    case $stack in
    mpich)
        # In a prefix of its own, as both wheels own bin/mpirun.
        python -m pip install --quiet --ignore-installed --no-warn-script-location --prefix "$scratch" mpich
        mpirun=$scratch/bin/mpirun
        ;;
    system) mpirun=/usr/bin/mpirun ;;
    *) echo "unknown stack: $stack" >&2 && exit 2 ;;
    esac
    "$mpirun" --version | sed -n 1p
    ES_CONTROLLER_MPIRUN=$mpirun pytest -n 3 -q -m "" tests/launcher
done
