# Generated from deploy/chart by `make manifests`.
# In namespaces labelled fitprocs-injection=enabled, gives each new pod's
# containers the GOMAXPROCS and GOMEMLIMIT that `fitprocs exec` would set.
# Needs Kubernetes 1.36. docs/tasks/kubernetes.md has the rules.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: fitprocs
  labels:
    app.kubernetes.io/name: fitprocs
spec:
  failurePolicy: Ignore # on any error, the pod is admitted as it came
  reinvocationPolicy: IfNeeded # a webhook may add a sidecar, or change a limit
  matchConstraints:
    resourceRules:
      # A pod's variables cannot be changed later.
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    # The kubelet runs a static pod from its file, so changing its mirror pod would
    # have no effect.
    - name: not-a-mirror-pod
      expression: "!object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()"

  # Most variables are lists with an item for each container, in the order of the
  # variable "containers". CEL has no local variables, so [x].map(name, ...)[0] is
  # used to give x a name.
  variables:
    - name: containers
      expression: object.spec.?initContainers.orValue([]) + object.spec.containers
    - name: initCount
      expression: size(variables.containers) - size(object.spec.containers)
    # False for an init container that ends before the next one starts.
    - name: staysRunning
      expression: >-
        variables.containers.transformList(i, c, i >= variables.initCount || c.?restartPolicy.orValue('') == 'Always')

    # Each container's limits and memory request, in whole CPUs and bytes, rounded up.
    # The pod's own are the last item. 0 means none, and an amount larger than any
    # machine has becomes 0 too.
    - name: amounts
      expression: >-
        (variables.containers + [object.spec]).map(c,
          {
            'cpu': c.?resources.?limits.?cpu,
            'memory': c.?resources.?limits.?memory,
            'request': c.?resources.?requests.?memory
          }
          .transformMap(key, text, quantity(text.orValue('0')).asApproximateFloat())
          .transformMap(key, n, n <= 0.0 || n > 1e15 ? 0 : int(n) + (n > double(int(n)) ? 1 : 0)))
    - name: pod
      expression: variables.amounts[size(variables.containers)]
    # What a container finds in its cgroup: its own limit, or else the pod's.
    - name: limits
      expression: >-
        variables.amounts.map(a, a.transformMap(key, n, n > 0 ? n : variables.pod[key]))

    # A pod-level memory limit is divided, so that the containers' GOMEMLIMIT values
    # do not add up to more than it. Containers keep their own limits if that leaves
    # the others at least their requests. The others share what remains, in proportion
    # to their requests.
    - name: running
      expression: variables.staysRunning.transformList(i, stays, stays, variables.amounts[i])
    - name: ownLimitsFit
      expression: >-
        variables.running.map(a, int(a.memory > 0 ? a.memory : a.request)).sum() <= variables.pod.memory
    - name: sharedMemory
      expression: >-
        variables.pod.memory - (variables.ownLimitsFit ? variables.running.map(a, int(a.memory)).sum() : 0)
    - name: sharersRequests
      expression: variables.running.map(a, !variables.ownLimitsFit || a.memory == 0, int(a.request))
    - name: shares
      expression: >-
        variables.amounts.map(a,
          variables.ownLimitsFit && a.memory > 0 ? a.memory :
          size(variables.sharersRequests) == 1 ? variables.sharedMemory :
          a.request == 0 || variables.sharersRequests.sum() == 0 ? 0 :
          int(double(variables.sharedMemory) * double(a.request) / double(variables.sharersRequests.sum())))
    # An init container shares only with the sidecars before it. The kernel
    # rounds a limit down to a page.
    - name: memory
      expression: >-
        variables.staysRunning.transformList(i, stays,
          [
            int(variables.limits[i].memory),
            int(variables.pod.memory == 0 ? variables.limits[i].memory :
              stays ? variables.shares[i] :
              variables.pod.memory - variables.staysRunning.transformList(j, sidecar, sidecar && j < i,
                [int(variables.shares[j]), int(variables.limits[j].memory)].min()).sum())
          ].min() / 4096 * 4096)

    # The entries of env that matter here. One with valueFrom gets the value "?".
    - name: entries
      expression: >-
        variables.containers.map(c, c.?env.orValue([]).transformList(i, e,
          e.name in ['GOMAXPROCS', 'GOMEMLIMIT', 'AUTOMEMLIMIT'] || e.name.startsWith('FITPROCS_'),
          {'index': string(i), 'name': string(e.name), 'value': has(e.valueFrom) ? '?' : string(e.?value.orValue(''))}))
    # The entries that this policy added, in an earlier pass or to the pod that this
    # one is a copy of: a FITPROCS_EXEC in our format, and the values that it lists.
    - name: ours
      expression: >-
        variables.entries.map(entries, entries.filter(e, entries.exists(mark,
          mark.name == 'FITPROCS_EXEC' &&
          (',' + mark.value).matches('^(,(GOMAXPROCS|GOMEMLIMIT|FITPROCS_MEMORY_LIMIT)=[0-9]+)+$') &&
          (e == mark || e.name + '=' + e.value in mark.value.split(',')))))
    # A webhook that merges a valueFrom into one of those leaves our value beside it, as
    # Istio's does. A pod with both is invalid.
    - name: merged
      expression: >-
        variables.entries.transformList(i, entries, entries.filter(e, e.value == '?' && entries.exists(mark,
          mark.name == 'FITPROCS_EXEC' &&
          e.name + '=' + variables.containers[i].env[int(e.index)].?value.orValue('') in mark.value.split(','))))
    # The names that the user has set. FITPROCS_MODE does not count if it names a mode
    # in which fitprocs sets values.
    - name: theirs
      expression: >-
        variables.entries.transformList(i, entries, entries.map(e,
          !(e in variables.ours[i]) &&
          !(e.name == 'FITPROCS_MODE' && e.value.trim().lowerAscii() in ['', 'follow', 'once', 'adaptive']),
          e.name))
    # env would override envFrom, whose keys cannot be seen from here. So any
    # name that starts with a source's prefix may be the user's.
    - name: hiddenPrefixes
      expression: >-
        variables.containers.map(c,
          object.metadata.?labels[?'fitprocs-injection'].orValue('') == 'ignore-env-from' ? [] :
          c.?envFrom.orValue([]).map(source, string(source.?prefix.orValue(''))))
    # A variable is left alone if the user has set it, or a setting that it depends on.
    - name: maySet
      expression: >-
        variables.theirs.transformList(i, theirs,
          {
            'GOMAXPROCS': ['FITPROCS_ROUND', 'FITPROCS_MIN', 'FITPROCS_MAX', 'FITPROCS_CPU_RESERVE', 'FITPROCS_CPU_LIMIT'],
            'GOMEMLIMIT': ['FITPROCS_MEMORY_RATIO', 'FITPROCS_MEMORY_RESERVE', 'FITPROCS_MEMORY_LIMIT', 'AUTOMEMLIMIT']
          }
          .transformMap(variable, settings, !([variable, 'FITPROCS_MODE', 'FITPROCS_EXEC'] + settings).exists(name,
            name in theirs || variables.hiddenPrefixes[i].exists(prefix, name.startsWith(prefix)))))

    # NAME=VALUE for each variable to set. Above the CPUs of the largest node,
    # Go's own count is the right one.
    - name: wantedForCPU
      expression: >-
        variables.maySet.transformList(i, may, [variables.limits[i].cpu].map(procs,
          may.GOMAXPROCS && procs > 0 && procs <= 256, 'GOMAXPROCS=' + string(procs)))
    # Under 8 MiB the garbage collector would run constantly. FITPROCS_MEMORY_LIMIT
    # keeps a program that uses the library to its share of a pod-level limit.
    - name: wantedForMemory
      expression: >-
        variables.memory.transformList(i, bytes, [int(double(bytes) * 0.9)].map(limit,
          !variables.maySet[i].GOMEMLIMIT || limit < 8 * 1024 * 1024 ? [] :
          ['GOMEMLIMIT=' + string(limit)] +
          (bytes + 4096 <= variables.limits[i].memory ? ['FITPROCS_MEMORY_LIMIT=' + string(bytes)] : []))[0])
    - name: wanted
      expression: >-
        variables.wantedForCPU.transformList(i, cpu, cpu + variables.wantedForMemory[i]).map(all,
          all.map(text, {'name': text.split('=')[0], 'value': text.split('=')[1]}) +
          (size(all) == 0 ? [] : [{'name': 'FITPROCS_EXEC', 'value': all.join(',')}]))
    - name: paths
      expression: >-
        variables.containers.transformList(i, c, i < variables.initCount ?
          '/spec/initContainers/' + string(i) + '/env' :
          '/spec/containers/' + string(i - variables.initCount) + '/env')

  # If the entries that this policy added differ from the wanted ones, remove them and
  # append the wanted ones. The user's entries keep their order, because a $(NAME) can
  # refer only to an earlier entry.
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.paths.transformList(i, path,
            variables.wanted[i] != variables.ours[i].map(e, {'name': e.name, 'value': e.value}),
            (has(variables.containers[i].env) ? [] : [JSONPatch{op: 'add', path: path, value: []}]) +
            variables.merged[i].map(e, JSONPatch{op: 'remove', path: path + '/' + e.index + '/value'}) +
            variables.ours[i].reverse().map(e, JSONPatch{op: 'remove', path: path + '/' + e.index}) +
            variables.wanted[i].map(e, JSONPatch{op: 'add', path: path + '/-', value: e})
          ).flatten()
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: fitprocs
  labels:
    app.kubernetes.io/name: fitprocs
spec:
  policyName: fitprocs
  matchResources:
    namespaceSelector:
      matchLabels:
        fitprocs-injection: enabled
    objectSelector:
      matchExpressions:
        - {key: fitprocs-injection, operator: NotIn, values: [disabled, "off", "false"]}
