{{- if and .Values.rules.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule") -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: fitprocs
  namespace: {{ include "fitprocs.namespace" . }}
  labels:
    {{- include "fitprocs.operatorLabels" (list . .Values.rules.labels) | nindent 4 }}
spec:
  groups:
    {{- range list "files/alerts.yml" "files/library-alerts.yml" }}
    {{- ($.Files.Get . | fromYaml).groups | toYaml | nindent 4 }}
    {{- end }}
{{- end }}
