# Generated from deploy/chart by `make manifests`.
# `fitprocs serve` on every Linux node. docs/tasks/doctor.md explains each privilege.
apiVersion: v1
kind: Namespace
metadata:
  name: "fitprocs"
  labels:
    # The baseline Pod Security Standard forbids hostPID and hostPath.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fitprocs
  namespace: "fitprocs"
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
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      containers:
        - name: fitprocs
          image: "registry.example/fitprocs:latest" # build deploy/Dockerfile, push it, and name it here
          args:
            - serve
            - --listen=:9753
            - --report-listen=127.0.0.1:9754 # on loopback, so that other pods cannot read the details of processes
            - --interval=30s
          env:
            - name: GOMEMLIMIT
              value: "120795955"
          ports:
            - name: metrics
              containerPort: 9753
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 60
            periodSeconds: 30
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 32Mi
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
          volumeMounts:
            - {name: names, mountPath: /var/log/containers, readOnly: true}
            # On cgroup v1 each controller is a further mount, which readOnly alone leaves writable.
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true, recursiveReadOnly: IfPossible}
      volumes:
        - name: names # the names of these links identify pods and containers; the logs are not mounted
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
        - name: cgroups # a container's own mount hides its pod's limits and counters
          hostPath: {path: /sys/fs/cgroup, type: Directory}
