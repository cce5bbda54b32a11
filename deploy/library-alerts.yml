# Generated from deploy/chart by `make manifests`.
# Alerts on the metrics of fitprom and fitotel. None is urgent enough to page.
groups:
  - name: fitprocs-library
    rules:
      # "Wanted" already allows for rounding, reserves and bounds. The adaptive
      # controller leaves it on purpose, so the rule rests while that steers.
      - alert: GoMaxProcsOffQuota
        expr: |
          (process_gomaxprocs != fitprocs_gomaxprocs_wanted)
            and fitprocs_cpu_quota_cores
            unless fitprocs_adaptive_active == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs with GOMAXPROCS={{ $value }}, which does not fit its CPU quota"
          description: fitprocs_set_by names what set it, and fitprocs_gomaxprocs_wanted gives the value that fits.

      # The gauge can flicker from one collection to the next.
      - alert: GoCollectorThrashing
        expr: avg_over_time(fitprocs_gc_thrashing[5m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps so much memory in use that its garbage collector hardly pauses"
          description: Raise the memory limit, or look for a leak.

      # The kernel counts only periods in which the cgroup ran, so a nearly idle
      # service needs a floor: here one throttled period in two seconds.
      - alert: GoQuotaThrottled
        expr: |
          rate(fitprocs_cpu_throttled_periods_total[5m]) / rate(fitprocs_cpu_periods_total[5m]) > 0.25
            and rate(fitprocs_cpu_throttled_periods_total[5m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs out of CPU quota in {{ $value | humanizePercentage }} of periods"
          description: If GOMAXPROCS fits the quota, the service needs more quota or more replicas.
