name: Pacegate
description: Measures an Android build in your Pacegate lab, and fails if the app got slower.
branding:
  icon: activity
  color: blue

inputs:
  url:
    description: The server's address.
    required: true
  token:
    description: The project's token. Keep it in a secret.
    required: true
  project:
    description: The token's project.
    required: true
  after:
    description: The build to judge, as an APK or a folder of splits.
    required: true
  tests:
    description: The test APK. Without one, start-up is measured.
  suite:
    description: A pacegate.toml.
  mapping:
    description: The build's R8 mapping.txt.
  options:
    description: More options of `pacegate submit`, one a line, as in --label=low-end.
  out:
    description: The folder for the reports.
    default: pacegate-report
  no_verdict:
    description: No verdict fails the step unless the project only warns. With `block`, it always does.
    default: project
  wait:
    description: With `false`, the step ends once the job is queued, and the commit's status gates.
    default: "true"

runs:
  using: composite
  steps:
    - id: python
      if: ${{ !env.PACEGATE_COMMAND }}
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false

    - name: Install Pacegate
      shell: bash
      env:
        PACEGATE_PYTHON: ${{ steps.python.outputs.python-path }}
      run: bash "$GITHUB_ACTION_PATH/deploy/ci/install.sh" "$RUNNER_TEMP/pacegate"

    - name: Wait for the verdict
      shell: bash
      env:
        PACEGATE_URL: ${{ inputs.url }}
        PACEGATE_TOKEN: ${{ inputs.token }}
        PACEGATE_PROJECT: ${{ inputs.project }}
        PACEGATE_AFTER: ${{ inputs.after }}
        PACEGATE_TESTS: ${{ inputs.tests }}
        PACEGATE_SUITE: ${{ inputs.suite }}
        PACEGATE_MAPPING: ${{ inputs.mapping }}
        PACEGATE_OPTIONS: ${{ inputs.options }}
        PACEGATE_OUT: ${{ inputs.out }}
        PACEGATE_NO_VERDICT: ${{ inputs.no_verdict }}
        PACEGATE_WAIT: ${{ inputs.wait }}
      run: |
        code=0
        bash "$GITHUB_ACTION_PATH/deploy/ci/gate.sh" "$RUNNER_TEMP/pacegate" || code=$?
        [[ $code == 3 ]] || exit "$code"
        echo "::warning title=Pacegate::No verdict, so this change may be slower. The log says why."
