# shellcheck shell=bash
# setup.sh, and the environments from conda-forge, for the scripts that need what Debian lacks.
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

peers=$LACUNA_CACHE/peers

# Makes an environment of conda-forge's packages, unless a whole one is there.
# Usage: install_environment FOLDER PACKAGE...
install_environment() {
  [[ ! -e $1/complete ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "This needs packages from conda-forge. Install micromamba, and run it again." >&2
    return 1
  fi
  rm -rf "$1"
  micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}" >&2
  touch "$1/complete"
}

install_frameworks() {
  install_environment "$peers/torch" pytorch-cpu=2.10 numpy safetensors
  install_environment "$peers/jax" python=3.12 jax=0.10.2 'jaxlib=*=cpu*' safetensors
}
