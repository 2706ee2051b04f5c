#!/usr/bin/env bash
# Checks that char_model reads a text alike however it was saved, and writes whole characters.
# Usage: text_forms.sh CHAR_MODEL
set -euo pipefail

program=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# After so few steps the sample is nearly random, so a model of bytes would break characters apart.
run() { "$program" "$1" --layers 1 --width 8 --context 4 --steps 2 --length 100; }

for line in {1..10}; do echo "é$line: naïve, 雪 and 🙂"; done >plain
{ printf '\xEF\xBB\xBF' && sed 's/$/\r/' plain; } >windows
iconv -f UTF-8 -t UTF-16 plain >wide

run plain >plain.out
run windows | cmp - plain.out
iconv -f UTF-8 -t UTF-8 plain.out | grep "^é"
if run wide 2>refusal; then exit 1; fi
grep "save it as UTF-8" refusal
