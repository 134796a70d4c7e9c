#!/usr/bin/env bash
#SBATCH --job-name=oard
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --time=01:00:00
#
# Usage: sbatch --array=1-N batch.sbatch REACTIONS.xyz OUTPUT_DIRECTORY N [OPTION...]
# Task I writes OUTPUT_DIRECTORY/I-of-N.xyz. N is an argument, and not the array's size, so that
# --array=3 reruns only the third shard. The options are passed to `oard batch`.
set -euo pipefail

if [ $# -lt 3 ] || [ -z "${SLURM_ARRAY_TASK_ID:-}" ]; then
    echo "usage: sbatch --array=1-N batch.sbatch REACTIONS.xyz OUTPUT_DIRECTORY N [OPTION...]" >&2
    exit 2
fi
reaction_file=$1 output_directory=$2 shard_count=$3
shift 3

mkdir -p -- "$output_directory"
exec oard batch --shard "$SLURM_ARRAY_TASK_ID/$shard_count" --threads "${SLURM_CPUS_PER_TASK:-1}" \
    --output="$output_directory/$SLURM_ARRAY_TASK_ID-of-$shard_count.xyz" "$@" -- "$reaction_file"
