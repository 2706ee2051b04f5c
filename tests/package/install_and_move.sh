#!/usr/bin/env bash
# Installs a build, moves the install to PREFIX, and fails if it still leads back to the build, the source or where it was.
# Usage: install_and_move.sh SOURCE BUILD PREFIX
set -euo pipefail
source=$1 build=$2 prefix=$3

rm -rf "$prefix" "$prefix-before-moving"
cmake --install "$build" --prefix "$prefix-before-moving" >/dev/null
mv "$prefix-before-moving" "$prefix"

# Of a binary, only the loader's section counts: debugging information rightly names the sources.
paths=(--fixed-strings -e "$source/" -e "$build" -e "$prefix")
if grep -rI "${paths[@]}" "$prefix" ||
  grep -E 'PATH|NEEDED' <(find "$prefix" -type f \( -executable -o -name '*.so.*' \) -exec readelf --dynamic {} +) |
  grep "${paths[@]}"; then
  echo "The install holds the paths above." >&2
  exit 1
fi
