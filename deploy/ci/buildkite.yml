# Copy to .buildkite/pipeline.yml, and add the Buildkite secret PACEGATE_TOKEN.
# Name your server, your copy of Pacegate and your APK. $$ keeps a $ until the step runs.
steps:
  - label: Pacegate
    if: build.pull_request.id != null || build.branch == pipeline.default_branch || build.branch =~ /^gh-readonly-queue/
    secrets:
      - PACEGATE_TOKEN
    env:
      PACEGATE_URL: https://pacegate.example.com
      PACEGATE_REPOSITORY: https://git.example.com/pacegate.git
      PACEGATE_PROJECT: chat
      PACEGATE_AFTER: app/build/outputs/apk/release/app-release.apk
    command: |
      ./gradlew :app:assembleRelease
      pacegate=$$(mktemp -d)
      trap 'rm -rf "$$pacegate"' EXIT
      git clone --quiet --depth=1 -- "$$PACEGATE_REPOSITORY" "$$pacegate"
      bash "$$pacegate/deploy/ci/step.sh"
    artifact_paths: pacegate-report/**/*
