{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: fitprocs-dashboard
  namespace: {{ include "fitprocs.namespace" . }}
  labels:
    {{- mergeOverwrite (dict "app.kubernetes.io/name" "fitprocs") (.Values.dashboard.labels | default dict) | toYaml | nindent 4 }}
data:
  fitprocs.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
