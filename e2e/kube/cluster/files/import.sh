#!/bin/sh
# Serves one connection: a line with the cluster's token, then an image archive.
# The reply ends with "imported" if all went well.
exec 2>&1
read -r token
[ "$token" = "$(cat /cluster/state/token)" ] || exit
ctr --namespace k8s.io images import --local - && echo imported
