#!/bin/bash
# Run pnbody on every task of a SLURM job. With pnbody's environment active:
#   sbatch --nodes=2 --ntasks=128 jobs/run.sbatch plummer --bodies 1e7
# Options before the script go to sbatch, and override those below. Those after it go to `pnbody run`.

#SBATCH --job-name=pnbody
#SBATCH --ntasks=8
#SBATCH --time=01:00:00

# PMI-2 is how the MPICH that comes with pnbody finds its other ranks. Some versions of srun do not
# inherit the job's cores per task.
exec srun --mpi=pmi2 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" pnbody run "$@"
