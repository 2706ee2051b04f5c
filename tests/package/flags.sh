#!/usr/bin/env bash
# Fails if a user's target is compiled or linked with anything but public headers, libraries, C++20 and its own flags.
# Usage: flags.sh NINJA_FOLDER TARGET [OWN_FLAG...]
set -euo pipefail
folder=$1 target=$2
own=" ${*:3} "

commands=$(ninja -C "$folder" -t commands "$target" | grep -F "CMakeFiles/$target.dir/")
status=0
for word in $commands; do
  case $word in
    -c | -o | -MD | -MT | -MF | -Wl,--dependency-file=*) ;; # CMake's
    -DFMT_SHARED) ;;                                        # fmt's
    -std=gnu++20 | -isystem | -I*/include | -l* | -Wl,-rpath*) ;;
    -*) [[ $own == *" $word "* ]] || { echo "$word leaks into $target" >&2 && status=1; } ;;
  esac
done
exit $status
