# A template of steps, to follow those that build the APKs. docs/ci.md lists the parameters.
parameters:
  - { name: repository, type: string }
  - { name: ref, type: string, default: HEAD }
  - { name: url, type: string, default: $(PACEGATE_URL) }
  - { name: token, type: string, default: $(PACEGATE_TOKEN) }
  - { name: project, type: string }
  - { name: after, type: string }
  - { name: tests, type: string, default: "" }
  - { name: suite, type: string, default: "" }
  - { name: mapping, type: string, default: "" }
  - { name: options, type: string, default: "" }
  - { name: out, type: string, default: pacegate-report }
  - { name: no_verdict, type: string, default: project, values: [project, block] }
  - { name: wait, type: boolean, default: "true" }

steps:
  - bash: |
      set -euo pipefail
      pacegate="$AGENT_TEMPDIRECTORY/pacegate"
      mkdir -p -- "$PACEGATE_OUT"
      git init --quiet "$pacegate"
      git -C "$pacegate" fetch --quiet --depth=1 -- "$PACEGATE_REPOSITORY" "$PACEGATE_REF"
      git -C "$pacegate" checkout --quiet FETCH_HEAD
      bash "$pacegate/deploy/ci/install.sh" "$pacegate/.venv"
      code=0
      bash "$pacegate/deploy/ci/gate.sh" "$pacegate/.venv" || code=$?
      [[ $code == 3 ]] || exit "$code"
      # SucceededWithIssues would leave the build partly failed, which a branch policy may refuse.
      echo "##vso[task.logissue type=warning]Pacegate has no verdict, so this change may be slower."
    displayName: Pacegate
    env:
      PACEGATE_REPOSITORY: ${{ parameters.repository }}
      PACEGATE_REF: ${{ parameters.ref }}
      PACEGATE_URL: ${{ parameters.url }}
      PACEGATE_TOKEN: ${{ parameters.token }}
      PACEGATE_PROJECT: ${{ parameters.project }}
      PACEGATE_AFTER: ${{ parameters.after }}
      PACEGATE_TESTS: ${{ parameters.tests }}
      PACEGATE_SUITE: ${{ parameters.suite }}
      PACEGATE_MAPPING: ${{ parameters.mapping }}
      PACEGATE_OPTIONS: ${{ parameters.options }}
      PACEGATE_OUT: ${{ parameters.out }}
      PACEGATE_NO_VERDICT: ${{ parameters.no_verdict }}
      PACEGATE_WAIT: ${{ parameters.wait }}

  - task: PublishTestResults@2
    displayName: Publish Pacegate's metrics
    condition: succeededOrFailed()
    inputs:
      testResultsFormat: JUnit
      testResultsFiles: ${{ parameters.out }}/junit.xml
      testRunTitle: Pacegate

  - publish: ${{ parameters.out }}
    displayName: Publish Pacegate's report
    condition: succeededOrFailed()
    # An artefact's name cannot hold a slash.
    artifact: ${{ replace(parameters.out, '/', '-') }}-$(System.JobAttempt)
