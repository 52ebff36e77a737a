# Needs a runner with an NVIDIA card and its driver, and a python3 that has PyTorch for CUDA.
# It starts by hand only, so that a pull request never runs code on that machine.
name: GPU
on: workflow_dispatch
permissions:
  contents: read
jobs:
  suite:
    runs-on: [self-hosted, linux, x64, gpu]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - uses: mamba-org/setup-micromamba@v2
      - run: bench/gpu/build
      - run: python3 build/gpu-suite/run.py --report gpu-report.md
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: gpu-report
          path: gpu-report.md
