#!/usr/bin/env bash
# Installs Pacegate and runs the gate, for the recipes of services that cannot show a warning.
# A pull request's target is fetched first: a reused workspace may hold an old tip of it, and the
# base would then be too old.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
target=${BUILDKITE_PULL_REQUEST_BASE_BRANCH:-${CHANGE_TARGET:-}}
# Jenkins has fetched the target for a merge of its own, and keeps git's credentials to itself.
if [[ -n $target && $(git log -1 --format=%ce) != nobody@nowhere ]]; then
  GIT_TERMINAL_PROMPT=0 git fetch --quiet origin "+refs/heads/$target:refs/remotes/origin/$target" ||
    echo "warning: $target was not fetched, so the base is found from what this clone has." >&2
fi

bash "$here/install.sh" "$here/../../.venv"
code=0
bash "$here/gate.sh" "$here/../../.venv" || code=$?
[[ $code == 3 ]] || exit "$code"
echo "warning: Pacegate has no verdict, so this change may be slower." >&2
