# Fuzzes this repository every night, and fails for a bug that known-bugs.json does not hold.
# Save it as .github/workflows/fuzz.yml, and set the repository variable FUZZPILOT_GIT_URL.
name: Fuzz

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: fuzz

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    # bubblewrap needs the right to make namespaces.
    container:
      image: rust:1-bookworm
      options: --init --privileged
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          path: project
          persist-credentials: false
      - name: Install FuzzPilot
        env:
          FUZZPILOT_GIT_URL: ${{ vars.FUZZPILOT_GIT_URL }}
        run: |
          apt-get update
          apt-get install -y afl++ bubblewrap clang cmake gdb libclang-dev libclang-rt-dev llvm meson unzip
          cargo install --locked --git "$FUZZPILOT_GIT_URL" fpctl
      - uses: actions/cache/restore@v4
        with:
          path: corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-
      - name: Fuzz
        run: |
          cp project/known-bugs.json . || echo '{"bugs": []}' > known-bugs.json
          fpctl launch project -o out --time 1h --corpus corpus --baseline known-bugs.json --fail-on-new
      # The corpus is worth keeping even on a night with a new bug.
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
      # Whoever can read the repository can download these, and the job's log names the bugs.
      - if: always() && github.event.repository.private
        uses: actions/upload-artifact@v4
        with:
          name: findings
          path: |
            out/report.md
            out/launch.json
            out/coverage.lcov
            out/campaigns/*/triage/bugs
