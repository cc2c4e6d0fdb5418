name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    # The tests are written against Debian 12's AFL++ and clang. Tests of stopping need an init that reaps,
    # and those of `fpctl launch` the right to make namespaces.
    container:
      image: rust:1-bookworm
      options: --init --privileged
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
