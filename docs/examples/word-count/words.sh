#!/bin/sh
# Prints the words of a text, in lower case and one on each line.
set -eu
export LC_ALL=C
if ! grep -q '[[:alpha:]]' "$1"; then
	echo "$1 has no words" >&2
	exit 1
fi
grep -oE '[[:alpha:]]+' "$1" | tr '[:upper:]' '[:lower:]'
