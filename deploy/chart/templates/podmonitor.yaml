{{- if and .Values.podMonitor.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PodMonitor") -}}
# Has the Prometheus Operator scrape the DaemonSet.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: fitprocs
  namespace: {{ include "fitprocs.namespace" . }}
  labels:
    {{- include "fitprocs.operatorLabels" (list . .Values.podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: fitprocs
  podMetricsEndpoints:
    - port: metrics
      honorLabels: true # namespace, pod and container name the inspected process
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
        - action: labeldrop # otherwise a process on the host would get the agent pod's labels
          regex: namespace|pod|container
{{- end }}
