#!/bin/bash
# Time ten steps of one run on 1, 2, 4, ... ranks, up to all of the job's tasks:
#   sbatch --nodes=2 --ntasks=16 jobs/scaling.sbatch FOLDER plummer --bodies 1e6
# Options after FOLDER go to `pnbody run`. The table is FOLDER/scaling.csv, and is printed last.

#SBATCH --job-name=pnbody-scaling
#SBATCH --ntasks=8
#SBATCH --time=01:00:00
#SBATCH --exclusive
#SBATCH --no-requeue

set -euo pipefail

if (($# < 2)) || [[ $1 == -* || $2 == -* ]]; then
    echo "Name a folder, then the run: sbatch scaling.sbatch FOLDER SOURCE [OPTIONS]" >&2
    exit 2
fi
folder=$1
shift

# The mean over a timings.csv, without step 0, which is the start-up, and without writing snapshots.
seconds_per_step() {
    LC_ALL=C awk -F, '
        NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i }
        NR > 2 { seconds += $column["total_seconds"] - $column["snapshot_seconds"] }
        END { if (NR < 3) { print "No step to time. Give --steps 1 or more." > "/dev/stderr"; exit 2 } }
        END { print seconds / (NR - 2) }'
}

counts=()
for ((ranks = 1; ranks < SLURM_NTASKS; ranks *= 2)); do
    counts+=("$ranks")
done

table=ranks,nodes,seconds_per_step,speedup,efficiency
for ranks in "${counts[@]}" "$SLURM_NTASKS"; do
    nodes=$(((ranks * SLURM_JOB_NUM_NODES + SLURM_NTASKS - 1) / SLURM_NTASKS)) # as few as hold them
    srun --mpi="${SLURM_MPI_TYPE:-pmi2}" --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --wait=60 \
        --nodes="$nodes" --ntasks="$ranks" pnbody run --steps 10 "$@" --out "$folder/ranks-$ranks"

    # The rank count may change the time, but not the result.
    cmp "$folder/ranks-1/diagnostics.csv" "$folder/ranks-$ranks/diagnostics.csv"

    seconds=$(seconds_per_step <"$folder/ranks-$ranks/timings.csv")
    ((ranks > 1)) || alone=$seconds
    gain=$(LC_ALL=C awk "BEGIN { s = $alone / $seconds; printf \"%.2f,%.2f\", s, s / $ranks }")
    table+=$'\n'"$ranks,$nodes,$seconds,$gain"
    echo "$table" >"$folder/scaling.csv"
done
echo "$table"
