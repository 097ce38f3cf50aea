#!/bin/bash
# Make a run's movie once the job that runs it has finished, however often that job is requeued:
#   job=$(sbatch --parsable jobs/run.sbatch galaxies --bodies 5e4 --out runs/big)
#   sbatch --dependency="afterok:$job" jobs/render.sbatch runs/big --orbit 90
# Options after the script go to `pnbody-render`.

#SBATCH --job-name=pnbody-render
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00

# If the run fails or is cancelled, this job leaves the queue too. By default it would wait for ever.
#SBATCH --kill-on-invalid-dep=yes

exec pnbody-render --threads "$SLURM_CPUS_PER_TASK" "$@"
