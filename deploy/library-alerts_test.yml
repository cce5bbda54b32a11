# promtool test rules deploy/library-alerts_test.yml
rule_files: [library-alerts.yml]
evaluation_interval: 1m
tests:
  - name: only a GOMAXPROCS that stays wrong for a CPU limit fires
    interval: 1m
    input_series:
      - {series: 'process_gomaxprocs{instance="misfit"}', values: 64x30}
      - {series: 'fitprocs_gomaxprocs_wanted{instance="misfit"}', values: 2x30}
      - {series: 'fitprocs_cpu_quota_cores{instance="misfit"}', values: 1.5x30}

      - {series: 'process_gomaxprocs{instance="fits"}', values: 2x30}
      - {series: 'fitprocs_gomaxprocs_wanted{instance="fits"}', values: 2x30}
      - {series: 'fitprocs_cpu_quota_cores{instance="fits"}', values: 1.5x30}

      - {series: 'process_gomaxprocs{instance="resized"}', values: 2x10 4x20}
      - {series: 'fitprocs_gomaxprocs_wanted{instance="resized"}', values: 4x30}
      - {series: 'fitprocs_cpu_quota_cores{instance="resized"}', values: 4x30}

      - {series: 'process_gomaxprocs{instance="request-only"}', values: 64x30}
      - {series: 'fitprocs_gomaxprocs_wanted{instance="request-only"}', values: 2x30}

      - {series: 'process_gomaxprocs{instance="adaptive"}', values: 2x30}
      - {series: 'fitprocs_gomaxprocs_wanted{instance="adaptive"}', values: 8x30}
      - {series: 'fitprocs_cpu_quota_cores{instance="adaptive"}', values: 2x30}
      - {series: 'fitprocs_adaptive_active{instance="adaptive"}', values: 1x30}

      - {series: 'process_gomaxprocs{instance="overruled"}', values: 16x30}
      - {series: 'fitprocs_gomaxprocs_wanted{instance="overruled"}', values: 2x30}
      - {series: 'fitprocs_cpu_quota_cores{instance="overruled"}', values: 2x30}
      - {series: 'fitprocs_adaptive_active{instance="overruled"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: GoMaxProcsOffQuota, exp_alerts: []}
      - eval_time: 16m
        alertname: GoMaxProcsOffQuota
        exp_alerts:
          - exp_labels: {instance: misfit, severity: warning}
            exp_annotations:
              summary: misfit runs with GOMAXPROCS=64, which does not fit its CPU limit
              description: &cause The metric fitprocs_set_by shows what set it, and fitprocs_gomaxprocs_wanted shows the value that fits. Remove that setting, or set FITPROCS_OVERRIDE to let fitprocs replace it.
          - exp_labels: {instance: overruled, severity: warning}
            exp_annotations:
              summary: overruled runs with GOMAXPROCS=16, which does not fit its CPU limit
              description: *cause

  - name: only sustained throttling of a busy service fires
    interval: 1m
    input_series:
      - {series: 'fitprocs_cpu_periods_total{instance="starved"}', values: 0+600x30}
      - {series: 'fitprocs_cpu_throttled_periods_total{instance="starved"}', values: 0+300x30}

      - {series: 'fitprocs_cpu_periods_total{instance="healthy"}', values: 0+600x30}
      - {series: 'fitprocs_cpu_throttled_periods_total{instance="healthy"}', values: 0+60x30}

      - {series: 'fitprocs_cpu_periods_total{instance="burst"}', values: 0+600x30}
      - {series: 'fitprocs_cpu_throttled_periods_total{instance="burst"}', values: 0x14 600+600x4 3000x10}

      - {series: 'fitprocs_cpu_periods_total{instance="idle"}', values: 0+4x30}
      - {series: 'fitprocs_cpu_throttled_periods_total{instance="idle"}', values: 0+2x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: GoQuotaThrottled, exp_alerts: []}
      - eval_time: 20m
        alertname: GoQuotaThrottled
        exp_alerts:
          - exp_labels: {instance: starved, severity: warning}
            exp_annotations:
              summary: starved is throttled by its CPU limit in 50% of periods
              description: If GOMAXPROCS already fits the CPU limit, the service needs a higher CPU limit or more replicas.

  - name: only lasting thrashing fires
    interval: 1m
    input_series:
      - {series: 'fitprocs_gc_thrashing{instance="full"}', values: 1x10 0 1x20}
      - {series: 'fitprocs_gc_thrashing{instance="spike"}', values: 0x15 1x5 0x10}
    alert_rule_test:
      - eval_time: 25m
        alertname: GoCollectorThrashing
        exp_alerts:
          - exp_labels: {severity: warning, instance: full}
            exp_annotations:
              summary: full has reached its GOMEMLIMIT, so its garbage collector runs almost nonstop
              description: Raise the memory limit, or look for a memory leak.
