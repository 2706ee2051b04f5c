# shellcheck shell=bash
# The set-up that the scripts share. They source this file.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export LACUNA_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/lacuna

# A name with no architecture means this machine's, and not any that is there for cross-compiling.
is_installed() {
  local architecture
  [[ $1 == *:* ]] && architecture=${1#*:} || architecture=$(dpkg --print-architecture 2>/dev/null)
  [[ $(dpkg-query -Wf '${db:Status-Status} ${Architecture};' "$1" 2>/dev/null) =~ (^|\;)installed\ ($architecture|all) ]]
}

# Installs the missing packages of the named jobs in packages.txt. Where apt cannot, it says what they are.
install_packages() {
  local package job missing=()
  while read -r package job; do
    [[ -n $job && " $* " == *" $job "* ]] || continue
    is_installed "$package" || missing+=("$package")
  done <"$root/scripts/packages.txt"
  ((${#missing[@]} > 0)) || return 0

  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt. Make sure that it has the equivalents of: ${missing[*]}" >&2
    return 0
  fi
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  local apt=("${as_root[@]}" apt-get -qq)
  if [[ ${missing[*]} == *:arm64* ]] && ! "${as_root[@]}" dpkg --add-architecture arm64; then
    echo "As root, run: dpkg --add-architecture arm64 && apt-get update && apt-get install ${missing[*]}" >&2
    return 1
  fi
  echo "Installing ${missing[*]}" >&2
  # A broken source that has nothing to do with these packages fails the update, so the install has the last word.
  "${apt[@]}" update >&2 || true
  if ! "${apt[@]}" install -y --no-install-recommends -o Dpkg::Use-Pty=0 "${missing[@]}" >&2; then
    echo "Could not install the missing packages. As root, run: apt-get install ${missing[*]}" >&2
    return 1
  fi
}

# Configures build/PRESET, and shows CMake's progress only if it fails.
configure() {
  local output
  output=$(cmake -S "$root" --preset "$1") || { echo "$output" >&2 && return 1; }
}

# Builds the named targets of `$preset`, by default release, with one compiler to a core unless
# CMAKE_BUILD_PARALLEL_LEVEL is set.
build() {
  configure "${preset:-release}"
  cmake --build "$root/build/${preset:-release}" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@" >&2
}
