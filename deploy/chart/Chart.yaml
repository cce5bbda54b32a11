apiVersion: v2
name: fitprocs
description: Finds Go programs whose GOMAXPROCS or GOMEMLIMIT does not fit their container's limits, and can set both for new pods
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0" # for appArmorProfile and recursiveReadOnly
home: https://github.com/fitprocs/fitprocs
