# Copy to .github/workflows/retry-policy.yml, and set the repository variable
# HERDLAB_REPOSITORY to the address of your clone of herdlab.
name: Retry policy
on: pull_request
permissions:
  contents: read
jobs:
  herdlab:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false
      - name: Install herdlab
        env:
          HERDLAB_REPOSITORY: ${{ vars.HERDLAB_REPOSITORY }}
        run: |
          git clone --depth 1 "$HERDLAB_REPOSITORY" "$RUNNER_TEMP/herdlab"
          go install -C "$RUNNER_TEMP/herdlab" ./cmd/herdlab
      - name: Compare with the baseline
        run: |
          herdlab sim retry/scenario.yaml --baseline retry/baseline.json \
            --out herdlab-run --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: herdlab-run
          path: herdlab-run
