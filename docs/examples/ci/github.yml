# Copy to .github/workflows/retry-policy.yml, and set these in the repository:
#   HERDLAB_REPOSITORY  a variable: the address of your clone of herdlab
#   HERDLAB_VERSION     a variable: the tag, or the whole commit id, to install
#   HERDLAB_TOKEN       a secret that can read the clone, if it is private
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
          HERDLAB_VERSION: ${{ vars.HERDLAB_VERSION }}
          HERDLAB_TOKEN: ${{ secrets.HERDLAB_TOKEN }}
        run: |
          git init --quiet "$RUNNER_TEMP/herdlab"
          git -C "$RUNNER_TEMP/herdlab" config credential.helper '!f() { echo username=x-access-token; echo "password=$HERDLAB_TOKEN"; }; f'
          git -C "$RUNNER_TEMP/herdlab" fetch --depth 1 "${HERDLAB_REPOSITORY:?}" "${HERDLAB_VERSION:?}"
          git -C "$RUNNER_TEMP/herdlab" checkout --quiet FETCH_HEAD
          go install -C "$RUNNER_TEMP/herdlab" -ldflags "-X main.release=$HERDLAB_VERSION" ./cmd/herdlab
      - name: Compare with the baseline
        run: |
          herdlab sim retry/scenario.yaml --baseline retry/baseline.json \
            --out herdlab-run --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: herdlab-run
          path: herdlab-run
