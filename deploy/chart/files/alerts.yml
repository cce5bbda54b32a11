# Alerts on the metrics of `fitprocs serve`. None is urgent enough to page. A
# finding's severity changes with the load, so the rules drop that label. Otherwise
# each change would start a new alert, and restart its wait.
groups:
  - name: fitprocs-doctor
    rules:
      - alert: GoProcsAboveQuota
        expr: max without (code, severity) (fitprocs_doctor_finding{code="procs-above-quota"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} has a GOMAXPROCS that is too high for its CPU limit or its usable CPUs"
          description: Run `fitprocs doctor` on {{ $labels.instance }} for the cause and the fix.

      - alert: GoProcsBelowQuota
        expr: max without (code, severity) (fitprocs_doctor_finding{code="procs-below-quota"})
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.program }} has a GOMAXPROCS that is too low to use all the CPU that it is given"
          description: Run `fitprocs doctor` on {{ $labels.instance }} for the cause and the fix.

      - alert: GoSettingHasNoEffect
        expr: max without (severity) (fitprocs_doctor_finding{code=~"env-ignored|env-overridden|bad-setting|fitprocs-overridden", severity!="info"})
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.program }} has a GOMAXPROCS, GOMEMLIMIT or fitprocs setting that has no effect"
          description: Run `fitprocs doctor` on {{ $labels.instance }} for the cause and the fix.

      # One sample lasts only a few seconds, so this rule uses the mean of many.
      - alert: GoProcessThrottled
        expr: avg_over_time(fitprocs_doctor_throttled_ratio[15m]) > 0.25 and fitprocs_doctor_throttled_ratio
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} is throttled by its CPU limit in {{ $value | humanizePercentage }} of periods"
          description: Run `fitprocs doctor` on {{ $labels.instance }} to see whether GOMAXPROCS is too high or the CPU limit too low, and for the fix.

      - alert: GoMemoryLimitMisfit
        expr: max without (severity) (fitprocs_doctor_finding{code=~"no-memory-limit|memory-limit-too-high|gc-off", severity!="info"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} can run out of memory and be killed before Go's garbage collector frees any"
          description: Set the variable GOMEMLIMIT to about 90% of the container's memory limit. `fitprocs doctor` on {{ $labels.instance }} gives the value.

      - alert: GoMemoryLimitTooLow
        expr: max without (code, severity) (fitprocs_doctor_finding{code=~"memory-limit-too-low|gc-thrashing"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.program }} needs more memory than its GOMEMLIMIT allows, so garbage collection runs almost constantly and wastes CPU"
          description: Run `fitprocs doctor` on {{ $labels.instance }} for the cause and the fix.

      - alert: FitprocsMissing
        expr: absent(fitprocs_doctor_last_scan_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No node reports the metrics of fitprocs serve
          description: Check that the DaemonSet has pods, and that Prometheus selects the PodMonitor.

      # kube_node_info, from kube-state-metrics, adds the nodes that have no pod to
      # scrape. The last line keeps this alert quiet when no node reports at all,
      # since FitprocsMissing fires then.
      - alert: FitprocsMissingOnNode
        expr: |
          (
            group by (instance) (up{job=~"(.*/)?fitprocs"})
              or group by (instance) (label_replace(
                # Fargate and virtual nodes run no DaemonSet.
                kube_node_info{os_image!~"Windows.*"}
                  unless on (node) kube_node_spec_taint{key=~"eks.amazonaws.com/compute-type|virtual-kubelet.io/provider"},
                "instance", "$1", "node", "(.*)"))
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
          description: Its findings are out of date or missing. Read the log of fitprocs serve on that node for the cause.

      - alert: FitprocsScanIncomplete
        expr: fitprocs_doctor_unreadable_processes > 0 or fitprocs_doctor_groups_dropped > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: fitprocs serve on {{ $labels.instance }} does not report on every process
          description: If fitprocs_doctor_unreadable_processes is above 0, check its capabilities and its AppArmor or SELinux profile. If fitprocs_doctor_groups_dropped is, raise --max-groups.
