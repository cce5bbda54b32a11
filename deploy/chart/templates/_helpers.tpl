{{- define "fitprocs.namespace" -}}
{{ .Values.namespace.name | default .Release.Namespace | quote }}
{{- end }}

{{/* The labels of an object for the Prometheus Operator. Takes the root and the object's own labels. */}}
{{- define "fitprocs.operatorLabels" -}}
{{- $labels := dict "app.kubernetes.io/name" "fitprocs" }}
{{- with (first .).Values.prometheusRelease }}{{ $_ := set $labels "release" . }}{{ end }}
{{- mergeOverwrite $labels (last . | default dict) | toYaml }}
{{- end }}

{{/* Not empty if the cluster has MutatingAdmissionPolicy v1. */}}
{{- define "fitprocs.hasPolicies" -}}
{{ if semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}

{{/* 90% of a quantity of memory, in bytes. */}}
{{- define "fitprocs.gomemlimit" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) }}
{{- $bytes := mulf (trimSuffix $unit (toString .)) (get $units $unit) }}
{{- if lt $bytes 16777216.0 }}{{ fail (printf "resources.limits.memory is %v: want at least 16Mi, written like 128Mi or 1G" .) }}{{ end }}
{{- mulf $bytes 0.9 | int64 }}
{{- end }}
