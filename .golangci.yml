version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    # The layers of docs/architecture.md.
    depguard:
      rules:
        decisions:
          files: ["**/internal/policy/*.go", "**/internal/control/*/*.go", "!$test"]
          deny:
            - pkg: os$
              desc: decisions do no I/O
            - pkg: syscall
              desc: decisions do no I/O
            - pkg: runtime$
              desc: the runtime is read through the sample, and written by the owner
            - pkg: runtime/
              desc: the runtime is read through the sample, and written by the owner
        diagnose:
          files: ["**/cmd/internal/diagnose/**", "!$test"]
          deny:
            - pkg: github.com/fitprocs/fitprocs/cmd/internal/measure
              desc: diagnosing does not depend on measuring
        kubernetes:
          files: ["**/cmd/fitprocs/**", "**/cmd/internal/cli/**", "**/cmd/internal/diagnose/**", "**/cmd/internal/measure/**"]
          deny:
            - pkg: k8s.io
              desc: only the plugin links Kubernetes' client
            - pkg: github.com/fitprocs/fitprocs/cmd/internal/kube
              desc: only the plugin links Kubernetes' client
        results:
          files: ["**/cmd/internal/measure/results/**", "**/cmd/internal/measure/analysis/**", "!$test"]
          deny:
            - pkg: github.com/fitprocs/fitprocs/cmd/internal/measure/sweep
              desc: saved results are read without the means to make them
            - pkg: github.com/fitprocs/fitprocs/cmd/internal/measure/testbed
              desc: saved results are read without the means to make them
            - pkg: github.com/fitprocs/fitprocs/cmd/internal/measure/host
              desc: saved results are read without the means to make them
            - pkg: github.com/fitprocs/fitprocs/cmd/internal/measure/report
              desc: saved results are read without the means to make them
        commands:
          files: ["**/cmd/internal/diagnose/**", "**/cmd/internal/measure/**", "**/cmd/internal/kube/**", "!$test"]
          deny:
            - pkg: github.com/spf13/cobra
              desc: commands are declared in the main packages
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Tests of what people type have spaces around their keys on purpose.
      - path: _test\.go
        text: "mapKey: suspicious whitespace"
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable:
    - gofmt
