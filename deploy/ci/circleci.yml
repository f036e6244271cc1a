# Copy to .circleci/config.yml, and add the project's environment variable PACEGATE_TOKEN.
# Name your server, your copy of Pacegate and your APK.
# CircleCI names no target branch, so a pull request is compared with the default branch. Have it
# build only pull requests and that branch: a push that has no pull request yet gets no comment.
version: 2.1

jobs:
  build:
    docker:
      - image: cimg/android:2024.11.1
    steps:
      - checkout
      - run: ./gradlew :app:assembleRelease
      - persist_to_workspace:
          root: .
          paths: [app/build/outputs]

  pacegate:
    docker:
      - image: cimg/python:3.11
    environment:
      PACEGATE_URL: https://pacegate.example.com
      PACEGATE_REPOSITORY: https://git.example.com/pacegate.git
      PACEGATE_PROJECT: chat
      PACEGATE_AFTER: app/build/outputs/apk/release/app-release.apk
    steps:
      - checkout:
          method: full
      - attach_workspace:
          at: .
      - run:
          name: Pacegate
          no_output_timeout: 2h
          command: |
            pacegate=$(mktemp -d)
            git clone --quiet --depth=1 -- "$PACEGATE_REPOSITORY" "$pacegate"
            bash "$pacegate/deploy/ci/step.sh"
      - store_artifacts:
          path: pacegate-report

workflows:
  pacegate:
    jobs:
      - build
      - pacegate:
          requires: [build]
