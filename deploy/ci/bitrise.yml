# Add the secret PACEGATE_TOKEN, and expose it to pull requests only if no fork can open one.
# Name your server, your copy of Pacegate and your APK.
format_version: "13"
default_step_lib_source: https://github.com/bitrise-io/bitrise-steplib.git
project_type: android

trigger_map:
  - push_branch: main
    workflow: pacegate
  - push_branch: gh-readonly-queue/*
    workflow: pacegate
  - pull_request_source_branch: "*"
    workflow: pacegate

workflows:
  pacegate:
    envs:
      - PACEGATE_URL: https://pacegate.example.com
      - PACEGATE_REPOSITORY: https://git.example.com/pacegate.git
      - PACEGATE_PROJECT: chat
      - PACEGATE_AFTER: app/build/outputs/apk/release/app-release.apk
      - PACEGATE_OUT: $BITRISE_DEPLOY_DIR/pacegate-report
    steps:
      - activate-ssh-key@4:
          run_if: '{{getenv "SSH_RSA_PRIVATE_KEY" | ne ""}}'
      - git-clone@8:
          inputs:
            - clone_depth: "-1"
      - script@1:
          title: Build
          inputs:
            - content: ./gradlew :app:assembleRelease
      - script@1:
          title: Pacegate
          inputs:
            - content: |
                #!/usr/bin/env bash
                set -euo pipefail
                pacegate=$(mktemp -d)
                git clone --quiet --depth=1 -- "$PACEGATE_REPOSITORY" "$pacegate"
                bash "$pacegate/deploy/ci/step.sh"
      - deploy-to-bitrise-io@2:
          inputs:
            - is_compress: "true"
