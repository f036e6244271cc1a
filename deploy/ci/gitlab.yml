# Include this file, and extend .pacegate. docs/ci.md lists the variables.
.pacegate:
  image: python:3.11
  variables:
    GIT_DEPTH: "0"
    PACEGATE_OUT: pacegate-report
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" # Merge trains too.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - |
      pacegate=$(mktemp -d)
      trap 'rm -rf "$pacegate"' EXIT
      git init --quiet "$pacegate"
      git -C "$pacegate" fetch --quiet --depth=1 -- \
        "${PACEGATE_REPOSITORY:?Set it to the address of your copy of Pacegate}" "${PACEGATE_REF:-HEAD}"
      git -C "$pacegate" checkout --quiet FETCH_HEAD
      bash "$pacegate/deploy/ci/install.sh" "$pacegate/.venv"
      bash "$pacegate/deploy/ci/gate.sh" "$pacegate/.venv" || exit $?
  allow_failure:
    exit_codes: [3] # No verdict, in a project that chose to only warn of that.
  artifacts:
    when: always
    paths:
      - $PACEGATE_OUT
    reports:
      junit: $PACEGATE_OUT/junit.xml
