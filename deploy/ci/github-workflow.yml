# Copy to .github/workflows/pacegate.yml. Name your copy of Pacegate, your project and your APKs.
name: Pacegate

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  pacegate:
    # A pull request from a fork or from Dependabot does not get the secret.
    if: >-
      github.event_name != 'pull_request' ||
      (github.event.pull_request.head.repo.full_name == github.repository &&
      github.actor != 'dependabot[bot]')
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - run: ./gradlew :app:assembleRelease :app:assembleReleaseAndroidTest
      - uses: your-org/pacegate@main
        with:
          url: ${{ vars.PACEGATE_URL }}
          token: ${{ secrets.PACEGATE_TOKEN }}
          project: chat
          after: app/build/outputs/apk/release/app-release.apk
          tests: app/build/outputs/apk/androidTest/release/app-release-androidTest.apk
          suite: pacegate.toml
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: pacegate-report
          path: pacegate-report
          if-no-files-found: ignore
