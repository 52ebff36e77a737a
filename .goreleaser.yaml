# .ci/release runs this, with the CUDA headers, and checks the result.
version: 2
project_name: lstmrt
dist: build/dist

# Go itself stamps the version, from the tag, so --version has one source here and after go install.
builds:
  - id: cpu
    main: ./cmd/lstmrt
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
  - id: cuda
    main: ./cmd/lstmrt
    env:
      - CGO_ENABLED=1
      - CGO_CFLAGS=-O2 -I{{ .Env.LSTMRT_CUDA }}/include -I{{ .Env.LSTMRT_CUDA }}/targets/x86_64-linux/include
    tags: [cuda]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux]
    goarch: [amd64]

archives:
  - id: cpu
    ids: [cpu]
    name_template: "lstmrt_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: &manual [LICENSE, README.md, CHANGELOG.md, docs/*.md]
    format_overrides:
      - goos: windows
        formats: [zip]
  - id: cuda
    ids: [cuda]
    name_template: "lstmrt_{{ .Version }}_{{ .Os }}_{{ .Arch }}_cuda"
    files: *manual

changelog:
  disable: true
release:
  draft: true
  prerelease: auto
  header: "[What changed](https://github.com/lstmrt/lstmrt/blob/{{ .Tag }}/CHANGELOG.md)"
