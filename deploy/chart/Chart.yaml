apiVersion: v2
name: fitprocs
description: Finds Go programs that do not fit their containers' limits, and fits them
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0" # for appArmorProfile and recursiveReadOnly
home: https://github.com/fitprocs/fitprocs
