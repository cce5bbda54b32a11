# promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a finding fires after the wait, even if its severity changes meanwhile
    interval: 1m
    input_series:
      - series: fitprocs_doctor_finding{instance="n1", program="api", code="procs-above-quota", severity="warning"}
        values: 1x7 stale
      - series: fitprocs_doctor_finding{instance="n1", program="api", code="procs-above-quota", severity="error"}
        values: _x8 1x12 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: GoProcsAboveQuota, exp_alerts: []}
      - eval_time: 16m
        alertname: GoProcsAboveQuota
        exp_alerts:
          - exp_labels: {instance: n1, program: api, severity: warning}
            exp_annotations:
              summary: api has a GOMAXPROCS that is too high for its CPU limit or its usable CPUs
              description: Run `fitprocs doctor` on n1 for the cause and the fix.
      - {eval_time: 23m, alertname: GoProcsAboveQuota, exp_alerts: []}

  - name: each finding reaches its alert, and info reaches none
    interval: 1m
    input_series:
      - {series: 'fitprocs_doctor_finding{program="a", code="procs-below-quota", severity="warning"}', values: 1x70}
      - {series: 'fitprocs_doctor_finding{program="b", code="env-ignored", severity="warning"}', values: 1x70}
      - {series: 'fitprocs_doctor_finding{program="c", code="memory-limit-too-high", severity="error"}', values: 1x70}
      - {series: 'fitprocs_doctor_finding{program="d", code="no-memory-limit", severity="info"}', values: 1x70}
      - {series: 'fitprocs_doctor_finding{program="e", code="env-pins-value", severity="info"}', values: 1x70}
      - {series: 'fitprocs_doctor_finding{program="f", code="bad-setting", severity="warning"}', values: 1x70}
      - {series: 'fitprocs_doctor_finding{program="g", code="fitprocs-overridden", severity="warning"}', values: 1x70}
      - {series: 'fitprocs_doctor_finding{program="h", code="gc-off", severity="error"}', values: 1x70}
      - {series: 'fitprocs_doctor_finding{program="i", code="memory-limit-too-low", severity="warning"}', values: 1x70}
    promql_expr_test:
      - expr: count by (alertname, program) (ALERTS{alertname=~"Go.*", alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="GoProcsBelowQuota", program="a"}', value: 1}
          - {labels: '{alertname="GoSettingHasNoEffect", program="b"}', value: 1}
          - {labels: '{alertname="GoMemoryLimitMisfit", program="c"}', value: 1}
          - {labels: '{alertname="GoSettingHasNoEffect", program="f"}', value: 1}
          - {labels: '{alertname="GoSettingHasNoEffect", program="g"}', value: 1}
          - {labels: '{alertname="GoMemoryLimitMisfit", program="h"}', value: 1}
          - {labels: '{alertname="GoMemoryLimitTooLow", program="i"}', value: 1}

  - name: lasting throttling fires; a spike, or a process that has gone, does not
    interval: 1m
    input_series:
      - {series: 'fitprocs_doctor_throttled_ratio{program="steady"}', values: 0.5+0x40}
      - {series: 'fitprocs_doctor_throttled_ratio{program="spike"}', values: 0x15 1 1 0x25}
      - {series: 'fitprocs_doctor_throttled_ratio{program="gone"}', values: 1x20 stale}
    promql_expr_test:
      - expr: count by (alertname, program) (ALERTS{alertname=~"Go.*"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="GoProcessThrottled", program="steady"}', value: 1}

  - name: an exporter that is stuck or misses processes raises an alert
    interval: 1m
    input_series:
      - {series: 'fitprocs_doctor_last_scan_timestamp_seconds{instance="stuck"}', values: 0x70}
      - {series: 'fitprocs_doctor_last_scan_timestamp_seconds{instance="well"}', values: 0+60x70}
      - {series: 'fitprocs_doctor_unreadable_processes{instance="denied"}', values: 12x70}
      - {series: 'fitprocs_doctor_unreadable_processes{instance="well"}', values: 0x70}
      - {series: 'fitprocs_doctor_groups_dropped{instance="full"}', values: 3x70}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="FitprocsScanStale", instance="stuck"}', value: 1}
          - {labels: '{alertname="FitprocsScanIncomplete", instance="denied"}', value: 1}
          - {labels: '{alertname="FitprocsScanIncomplete", instance="full"}', value: 1}

  - name: an exporter that is missing everywhere gives one alert, until a node reports
    interval: 1m
    input_series:
      - {series: 'kube_node_info{instance="ksm", node="n1"}', values: 1x30}
      - {series: 'up{job="fitprocs/fitprocs", instance="n1"}', values: 0x19 1x10}
      - {series: 'fitprocs_doctor_last_scan_timestamp_seconds{instance="n1"}', values: _x20 1200+60x10}
    alert_rule_test:
      - {eval_time: 14m, alertname: FitprocsMissing, exp_alerts: []}
      - eval_time: 16m
        alertname: FitprocsMissing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No node reports the metrics of fitprocs serve
              description: Check that the DaemonSet has pods, and that Prometheus selects the PodMonitor.
      - {eval_time: 16m, alertname: FitprocsMissingOnNode, exp_alerts: []}
      - {eval_time: 21m, alertname: FitprocsMissing, exp_alerts: []}

  - name: a Linux node whose exporter is absent or down is named
    interval: 1m
    input_series:
      - {series: 'kube_node_info{instance="ksm", node="well"}', values: 1x30}
      - {series: 'up{job="fitprocs/fitprocs", instance="well"}', values: 1x30}
      - {series: 'fitprocs_doctor_last_scan_timestamp_seconds{instance="well"}', values: 0+60x30}
      - {series: 'kube_node_info{instance="ksm", node="no-pod", os_image="Debian"}', values: 1x30}
      - {series: 'kube_node_info{instance="ksm", node="down"}', values: 1x30}
      - {series: 'up{job="fitprocs/fitprocs", instance="down"}', values: 0x30}
      - {series: 'up{job="fitprocs", instance="down-without-ksm"}', values: 0x30}
      - {series: 'up{job="other", instance="other-job"}', values: 0x30}
      - {series: 'kube_node_info{instance="ksm", node="windows", os_image="Windows Server 2025"}', values: 1x30}
      - {series: 'kube_node_info{instance="ksm", node="fargate"}', values: 1x30}
      - {series: 'kube_node_spec_taint{instance="ksm", node="fargate", key="eks.amazonaws.com/compute-type"}', values: 1x30}
      - {series: 'kube_node_info{instance="ksm", node="removed"}', values: 1x5 stale}
      - {series: 'kube_node_info{instance="ksm", node="just-added"}', values: _x15 1x15}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FitprocsMissingOnNode", instance="no-pod"}', value: 1}
          - {labels: '{alertname="FitprocsMissingOnNode", instance="down"}', value: 1}
          - {labels: '{alertname="FitprocsMissingOnNode", instance="down-without-ksm"}', value: 1}
