#!/usr/bin/env bash
# Gives gdb the commands of some transcripts, and fails unless it answers as they say: once in the running program,
# stopped where it calls `stop_here`, and once in a core file from there.
# Usage: replay.sh PRINTERS PROGRAM TRANSCRIPT..., where a command is a line that begins with "(gdb) ".
set -euo pipefail
printers=$1 program=$2

if ! command -v gdb >/dev/null; then
  echo "gdb is not installed"
  exit 77
fi
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# The numbers of gdb's value history would change with each line that is added.
unnumbered() { sed -E 's/^\$[0-9]+ = //'; }
cat "${@:3}" | grep -v -e '^#' -e '^$' | unnumbered >"$folder/expected"

commands=(-ex 'frame function main' -ex 'echo BEGIN\n')
while read -r command; do
  commands+=(-ex "echo (gdb) $command\\n" -ex "$command")
done < <(sed -n 's/^(gdb) //p' "$folder/expected")

# Runs gdb with these options and then the commands.
replay() {
  gdb -batch -nx -iex 'set debuginfod enabled off' -ex "source $printers" "$program" "$@" "${commands[@]}" \
    >"$folder/output" 2>&1 || true
  if ! sed '1,/^BEGIN$/d' "$folder/output" | unnumbered | diff -u "$folder/expected" -; then
    sed '/^BEGIN$/q' "$folder/output"
    return 1
  fi
}

replay -ex 'break stop_here' -ex run -ex "generate-core-file $folder/core"
replay -ex "core-file $folder/core"
