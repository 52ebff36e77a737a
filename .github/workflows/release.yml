# A tag such as v0.1.0 makes a draft release, once the checks pass. Started by hand on a branch, it only builds.
name: Release
on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  checks:
    uses: ./.github/workflows/ci.yml
  release:
    needs: checks
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # Go finds the version among the tags
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/release release --snapshot=${{ github.ref_type != 'tag' }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
