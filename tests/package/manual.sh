#!/usr/bin/env bash
# Fails unless each line of SNIPPETS is in one of the users' projects that are built beside this file.
# Usage: manual.sh SNIPPETS
set -euo pipefail

[[ -s $1 ]]
if grep --invert-match --line-regexp --fixed-strings --file=<(cat "$(dirname "$0")"/*/CMakeLists.txt) "$1"; then
  echo "No project in tests/package has the lines above." >&2
  exit 1
fi
