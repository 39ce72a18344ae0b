#!/usr/bin/env bash
# Profiles every rank of a job: sbatch -n 64 profile.sbatch ./program ARGUMENTS
#SBATCH --job-name=profile

recordings=perf-$SLURM_JOB_ID

# Each rank records to its node's own disk, and moves the result here at the end.
srun perfstream record --threads=core -z -g -F 999 --tag "nodes=$SLURM_JOB_NUM_NODES" \
	--scratch "${TMPDIR:-/tmp}" -o "$recordings/rank-%r.data" -- "$@"
status=$?

perfstream info "$recordings"
exit $status
