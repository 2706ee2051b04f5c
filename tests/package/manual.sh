#!/usr/bin/env bash
# Fails unless each FetchContent line of SNIPPETS is in the user's project that scripts/check-package builds.
# tests/docs/test_commands.py builds the manual's other CMake code.
# Usage: manual.sh SNIPPETS
set -euo pipefail

lines=$(grep FetchContent "$1")
if grep --invert-match --line-regexp --fixed-strings --file="$(dirname "$0")/fetched/CMakeLists.txt" <<<"$lines"; then
  echo "tests/package/fetched lacks the lines above." >&2
  exit 1
fi
