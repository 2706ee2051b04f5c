#!/usr/bin/env bash
# Builds a program with no more than pkg-config says of a module, and fails if it says more than where things are.
# Usage: pkg_config.sh PREFIX MODULE SOURCE PROGRAM COMPILER [OWN_FLAG...]
set -euo pipefail
prefix=$1 module=$2 source=$3 program=$4

folder=$(find "$prefix" -name pkgconfig)
export PKG_CONFIG_PATH=$folder${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
if grep -E '^(Cflags|Libs):.* -[^ILl]' "$folder/$module.pc"; then
  echo "A flag of ours leaks through $module.pc" >&2
  exit 1
fi
# shellcheck disable=SC2046 # Each flag is a word.
"${@:5}" -std=c++20 "$source" $(pkg-config --cflags --libs "$module") -o "$program" -Wl,-rpath,"$folder/.."
