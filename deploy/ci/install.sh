#!/usr/bin/env bash
# Installs Pacegate from the checkout that holds this script, into the folder that $1 names.
# PACEGATE_COMMAND names one that the machine has already, and then there is nothing to do.
set -euo pipefail
trap 'echo "error: Pacegate was not installed. It needs Python 3.11 or later, with venv." >&2; exit 2' ERR

if [[ -z ${PACEGATE_COMMAND:-} ]]; then
  checkout=$(cd "$(dirname "$0")/../.." && pwd)
  "${PACEGATE_PYTHON:-python3}" -m venv "$1"
  "$1/bin/python" -m pip install --quiet --constraint "$checkout/constraints.txt" "$checkout"
fi
