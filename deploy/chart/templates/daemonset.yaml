# `fitprocs serve` on every Linux node. docs/tasks/doctor.md explains each privilege.
{{- if .Values.namespace.create }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "fitprocs.namespace" . }}
  labels:
    # The baseline Pod Security Standard forbids hostPID and hostPath.
    pod-security.kubernetes.io/enforce: privileged
---
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fitprocs
  namespace: {{ include "fitprocs.namespace" . }}
  labels:
    app.kubernetes.io/name: fitprocs
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: fitprocs
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10% # one node at a time takes hours on a large cluster
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fitprocs
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}{{ dict $field $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      containers:
        - name: fitprocs
          {{- /* YAML makes a number of a tag such as 20240101. */}}
          {{- $tag := kindIs "string" .Values.image.tag | ternary .Values.image.tag (int64 .Values.image.tag) }}
          image: {{ printf "%s:%v" .Values.image.repository $tag | quote }} # build deploy/Dockerfile, push it, and name it here
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - serve
            - --listen=:9753
            - --report-listen=127.0.0.1:9754 # on loopback, so that other pods cannot read the details of processes
            - --interval={{ .Values.interval }}
          {{- with ((.Values.resources).limits).memory }}
          env:
            - name: GOMEMLIMIT
              value: {{ include "fitprocs.gomemlimit" . | quote }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: 9753
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 60
            periodSeconds: 30
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            runAsUser: 0 # added capabilities take effect only for root
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - SYS_PTRACE # to read /proc/PID/{exe,mem,environ,root}
                - DAC_READ_SEARCH # to do so for other users' processes
            seccompProfile:
              type: RuntimeDefault
            appArmorProfile:
              type: Unconfined # the default profile hides processes that are outside it
            {{- with .Values.seLinuxOptions }}
            seLinuxOptions:
              {{- toYaml . | nindent 14 }}
            {{- end }}
          volumeMounts:
            - {name: names, mountPath: /var/log/containers, readOnly: true}
            # On cgroup v1 each controller is a further mount, which readOnly alone leaves writable.
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true, recursiveReadOnly: IfPossible}
      volumes:
        - name: names # the names of these links identify pods and containers; the logs are not mounted
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
        - name: cgroups # a container's own mount hides its pod's limits and counters
          hostPath: {path: /sys/fs/cgroup, type: Directory}
