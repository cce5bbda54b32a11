# Alerts on the metrics that fitprom and fitotel export. None is urgent enough to page someone.
groups:
  - name: fitprocs-library
    rules:
      # fitprocs_gomaxprocs_wanted already allows for rounding, reserves and bounds.
      # Adaptive mode departs from it on purpose, so the rule is off while that is active.
      - alert: GoMaxProcsOffQuota
        expr: |
          (process_gomaxprocs != fitprocs_gomaxprocs_wanted)
            and fitprocs_cpu_quota_cores
            unless fitprocs_adaptive_active == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs with GOMAXPROCS={{ $value }}, which does not fit its CPU limit"
          description: The metric fitprocs_set_by shows what set it, and fitprocs_gomaxprocs_wanted shows the value that fits. Remove that setting, or set FITPROCS_OVERRIDE to let fitprocs replace it.

      # The gauge can change with every garbage collection, so the rule uses its average.
      - alert: GoCollectorThrashing
        expr: avg_over_time(fitprocs_gc_thrashing[5m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has reached its GOMEMLIMIT, so its garbage collector runs almost nonstop"
          description: Raise the memory limit, or look for a memory leak.

      # The kernel counts only periods in which the cgroup ran, so a nearly idle service
      # can show a high share. The rule also needs one throttled period every two seconds.
      - alert: GoQuotaThrottled
        expr: |
          rate(fitprocs_cpu_throttled_periods_total[5m]) / rate(fitprocs_cpu_periods_total[5m]) > 0.25
            and rate(fitprocs_cpu_throttled_periods_total[5m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is throttled by its CPU limit in {{ $value | humanizePercentage }} of periods"
          description: If GOMAXPROCS already fits the CPU limit, the service needs a higher CPU limit or more replicas.
