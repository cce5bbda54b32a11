#!/bin/sh
# Usage: control.sh ADDRESS SERVICE_RANGE
# Runs the control plane.
set -eu
state=/cluster/state
export KUBECONFIG=$state/kubeconfig

# The API server dials pods for pods/proxy.
while read -r range via; do ip route add "$range" via "$via"; done <$state/routes

etcd --data-dir=/tmp/etcd --unsafe-no-fsync --log-level=warn >/var/log/etcd.log 2>&1 &
kube-apiserver --etcd-servers=http://127.0.0.1:2379 \
	--advertise-address="$1" --service-cluster-ip-range="$2" \
	--authorization-mode=RBAC --allow-privileged \
	--client-ca-file=$state/ca.crt \
	--tls-cert-file=$state/server.crt --tls-private-key-file=$state/server.key \
	--kubelet-preferred-address-types=InternalIP \
	--kubelet-client-certificate=$state/admin.crt --kubelet-client-key=$state/admin.key \
	--service-account-issuer=https://kubernetes.default.svc \
	--service-account-key-file=$state/accounts.key \
	--service-account-signing-key-file=$state/accounts.key >/var/log/apiserver.log 2>&1 &
server=$!
until kubectl get --raw /readyz >/dev/null 2>&1; do
	kill -0 $server
	sleep 1
done

shared="--kubeconfig=$KUBECONFIG --leader-elect=false --secure-port=0"
# The emulated node can be slow to report.
kube-controller-manager $shared --node-monitor-grace-period=5m --root-ca-file=$state/ca.crt \
	--service-account-private-key-file=$state/accounts.key >/var/log/manager.log 2>&1 &
kube-scheduler $shared >/var/log/scheduler.log 2>&1 &
wait $server
