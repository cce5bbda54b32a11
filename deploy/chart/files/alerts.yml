# Alerts on the metrics of `fitprocs serve`. None is urgent enough to page.
# A finding's severity moves with the load, so the rules aggregate it away:
# otherwise each change would restart the wait.
groups:
  - name: fitprocs-doctor
    rules:
      - alert: GoProcsAboveQuota
        expr: max without (code, severity) (fitprocs_doctor_finding{code="procs-above-quota"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} has a GOMAXPROCS above its CPU quota"
          description: Run `fitprocs doctor` on {{ $labels.instance }} for the cause and the fix.

      - alert: GoProcsBelowQuota
        expr: max without (code, severity) (fitprocs_doctor_finding{code="procs-below-quota"})
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.program }} cannot use all the CPU that it is given"
          description: Run `fitprocs doctor` on {{ $labels.instance }} for the cause and the fix.

      - alert: GoSettingHasNoEffect
        expr: max without (severity) (fitprocs_doctor_finding{code=~"env-ignored|env-overridden|bad-setting|fitprocs-overridden", severity!="info"})
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.program }} has a GOMAXPROCS, GOMEMLIMIT or fitprocs setting that has no effect"
          description: Run `fitprocs doctor` on {{ $labels.instance }} for the cause and the fix.

      # One sample is short, so this judges the mean of many.
      - alert: GoProcessThrottled
        expr: avg_over_time(fitprocs_doctor_throttled_ratio[15m]) > 0.25 and fitprocs_doctor_throttled_ratio
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} runs out of quota in {{ $value | humanizePercentage }} of periods"
          description: Run `fitprocs doctor` on {{ $labels.instance }} to tell too many Ps from too little quota.

      - alert: GoMemoryLimitMisfit
        expr: max without (severity) (fitprocs_doctor_finding{code=~"no-memory-limit|memory-limit-too-high|gc-off", severity!="info"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} can be killed for memory before its collector reacts"
          description: Set GOMEMLIMIT to about 90% of the container's memory limit.

      - alert: GoMemoryLimitTooLow
        expr: max without (code, severity) (fitprocs_doctor_finding{code="memory-limit-too-low"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} holds more memory than its GOMEMLIMIT, so it collects garbage without a break"
          description: Run `fitprocs doctor` on {{ $labels.instance }} for the cause and the fix.

      - alert: FitprocsMissing
        expr: absent(fitprocs_doctor_last_scan_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No node reports the metrics of fitprocs serve
          description: Check that the DaemonSet has pods, and that Prometheus selects the PodMonitor.

      # kube-state-metrics knows of nodes that have no pod to scrape. The last
      # line keeps this quiet while FitprocsMissing speaks for all of them.
      - alert: FitprocsMissingOnNode
        expr: |
          (
            group by (instance) (up{job=~"(.*/)?fitprocs"})
              or group by (instance) (label_replace(kube_node_info{os_image!~"Windows.*"}, "instance", "$1", "node", "(.*)"))
          )
            unless on (instance) fitprocs_doctor_last_scan_timestamp_seconds
            and on () fitprocs_doctor_last_scan_timestamp_seconds
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not report the metrics of fitprocs serve"
          description: Check the DaemonSet's pod on that node. If there is none, check its tolerations and node selector.

      - alert: FitprocsScanStale
        expr: time() - fitprocs_doctor_last_scan_timestamp_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: fitprocs serve on {{ $labels.instance }} has finished no scan for 10 minutes
          description: Its log says why.

      - alert: FitprocsScanIncomplete
        expr: fitprocs_doctor_unreadable_processes > 0 or fitprocs_doctor_groups_dropped > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: fitprocs serve on {{ $labels.instance }} leaves processes out
          description: Check its capabilities, its AppArmor or SELinux profile, and --max-groups.
