#!/usr/bin/env bash
# Runs `pacegate submit` for the templates, from the installation that $1 names.
# Inputs come as variables, so that none is ever read as code.
# Exits with 0 to pass, 1 or 2 to fail, and 3 to warn.
set -euo pipefail

no_verdict=${PACEGATE_NO_VERDICT:-project}
if [[ $no_verdict != project && $no_verdict != block ]]; then
  echo "error: no_verdict (PACEGATE_NO_VERDICT) is either project or block." >&2
  exit 2
fi

case ${PACEGATE_WAIT:-true} in
  true | True) mode=--wait ;; # Azure writes a boolean with a capital.
  false | False) mode=--leave ;;
  *)
    echo "error: wait (PACEGATE_WAIT) is either true or false." >&2
    exit 2
    ;;
esac

out=${PACEGATE_OUT:-pacegate-report}
options=("--project=${PACEGATE_PROJECT:-}")
[[ -z ${PACEGATE_AFTER:-} ]] || options+=("--after=$PACEGATE_AFTER")
[[ -z ${PACEGATE_TESTS:-} ]] || options+=("--tests=$PACEGATE_TESTS")
[[ -z ${PACEGATE_SUITE:-} ]] || options+=("--suite=$PACEGATE_SUITE")
[[ -z ${PACEGATE_MAPPING:-} ]] || options+=("--after-mapping=$PACEGATE_MAPPING")

while read -r option; do
  [[ -z $option ]] || options+=("$option")
  [[ $option != --store ]] || mode=
done <<<"${PACEGATE_OPTIONS:-}"
[[ -z $mode ]] || options+=("$mode")
[[ $mode != --wait ]] || options+=("--out=$out")

code=0
"${PACEGATE_COMMAND:-$1/bin/pacegate}" submit "${options[@]}" || code=$?
[[ $code == 3 ]] || exit "$code"

consequence=block
[[ $mode != --wait ]] || consequence=$(cat -- "$out/no-verdict.txt")
case $consequence/$no_verdict in
  ignore/*)
    echo "A newer push replaced this job."
    rm -f -- "$out/junit.xml" # It would show as an error on the test tab.
    ;;
  warn/project) exit 3 ;;
  *)
    echo "error: There is no verdict, which blocks. The log above says why." >&2
    exit 1
    ;;
esac
