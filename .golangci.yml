version: "2"

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errorlint:
      # %v is how an error is quoted without being wrapped.
      errorf: false
    misspell:
      ignore-rules: [mosquitto]
    nolintlint:
      require-specific: true
  exclusions:
    # Unchecked Close, Flush, Remove and printing.
    presets: [std-error-handling]
    paths: [node_modules]

formatters:
  enable: [gofmt]
  exclusions:
    paths: [node_modules]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
