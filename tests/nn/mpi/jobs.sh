#!/usr/bin/env bash
# Checks how jobs end when one rank fails, and that they resume. Usage: jobs.sh MPIRUN MPI_JOB
set -euo pipefail

mpirun=$1 program=$2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# Usage: expect passes|fails TEXT RANKS OWNER MISHAP CHECKPOINT. A job that is still running after 30 seconds hangs.
expect() {
  local outcome=fails status=0
  timeout --kill-after 5 30 "$mpirun" -n "$3" "$program" "$4" "$5" "$folder/$6" >"$folder/output" 2>&1 || status=$?
  ((status != 0)) || outcome=passes
  ((status != 124)) || outcome=hangs
  if [[ $outcome != "$1" ]] || ! grep -qF "$2" "$folder/output"; then
    echo "The job '${*:3}' $outcome with status $status. Wanted: it $1 and prints '$2'. It printed:"
    cat "$folder/output"
    exit 1
  fi
}

for owner in own host; do
  expect fails "rank 1 failed: the disk is on fire" 3 $owner throw "$owner.throw"
  expect fails "the data is unreadable" 3 $owner throw_before "$owner.early"
done
expect fails "rank 1 has ended" 2 own exit exit
expect passes "from step 0" 2 own fork forked

expect passes "from step 0" 3 host none unbroken
expect fails "signal 9" 3 own kill killed
cp "$folder/killed" "$folder/moved"
expect passes "from step 8" 3 own none killed
cmp "$folder/killed.weights" "$folder/unbroken.weights"
expect passes "from step 8" 2 own none moved
