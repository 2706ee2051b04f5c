#!/usr/bin/env bash
# Configures Lacuna inside a project that has no build type, and checks that each keeps to itself. Nothing is built.
# Usage: subproject.sh SOURCE BUILD
set -euo pipefail
source=$1 build=$2
here=$(dirname "$0")
fail() { echo "$1" >&2 && exit 1; }

# The library proper must do without these.
absent=(-DCMAKE_DISABLE_FIND_PACKAGE_{CLI11,doctest,MPI,PkgConfig,Protobuf,ZLIB}"=ON")
cmake -S "$here/fetched" -B "$build" -G Ninja --no-warn-unused-cli "${absent[@]}" -DFETCHCONTENT_SOURCE_DIR_LACUNA="$source" \
  -DLACUNA_URL=unused -DLACUNA_COMMIT=unused -DCMAKE_BUILD_TYPE= -DCMAKE_CXX_FLAGS=-ffast-math

grep -qx 'CMAKE_BUILD_TYPE:STRING=' "$build/CMakeCache.txt" || fail "The parent's build type was set."
"$here/flags.sh" "$build" training -ffast-math

targets=$(ninja -C "$build" -t targets all)
! grep -E '^_deps/lacuna-build/(benchmarks|examples|interop|nn/mpi|tests)/' <<<"$targets" || fail "These were not asked for."

compiles=$(ninja -C "$build" -t commands lacuna_nn | grep -e ' -c ')
! grep -v -e ' -O3 .*-ffast-math .*-fno-fast-math ' <<<"$compiles" || fail "These are unoptimised, or take -ffast-math."

cmake --install "$build" --prefix "$build/prefix"
[[ ! -e $build/prefix ]] || fail "Lacuna was installed with the parent."
