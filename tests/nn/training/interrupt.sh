#!/usr/bin/env bash
# Presses Ctrl-C in an example, and checks that it saves a checkpoint and goes on from there.
# Usage: interrupt.sh EXAMPLE OPTION..., with options under which it would train for a long time.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
mkfifo progress

# Interrupts the command once it has finished an epoch, and leaves that epoch's line in `line`.
interrupt() {
  "$@" --checkpoint run 2>progress &
  {
    while read -r line && [[ $line != epoch* ]]; do echo "$line"; done
    kill -INT $!
    grep "interrupted after step .* resume from run"
  } <progress
  if wait $!; then return 1; fi
}

interrupt "$@"
[[ $line == "epoch 1 "* ]]
interrupt "$@" --resume
[[ $line != "epoch 1 "* ]]
