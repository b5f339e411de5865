version: 2
project_name: denopool

builds:
  - main: ./cmd/denopool
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/denopool/denopool/internal/cli.version={{ .Version }}"]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [README.md, CHANGELOG.md, docs, deploy/denopool.service]

checksum:
  name_template: checksums.txt

# CHANGELOG.md is the record.
changelog:
  disable: true
