#!/bin/sh
# Usage: node.sh NAME ADDRESS POD_RANGE
# Runs containerd and the kubelet.
set -eu
state=/cluster/state

mount --make-rshared /
sysctl -qw net.ipv4.ip_forward=1
while read -r range via; do
	[ "$via" = "$2" ] || ip route add "$range" via "$via"
done <$state/routes
echo "$1" | md5sum | cut -c1-32 >/etc/machine-id
mkdir -p /etc/cni/net.d
sed "s|POD_RANGE|$3|" $state/cni.json >/etc/cni/net.d/pods.conflist

containerd --config $state/containerd.toml >/var/log/containerd.log 2>&1 &
runtime=$!
until ctr version >/dev/null 2>&1; do
	kill -0 $runtime
	sleep 0.5
done
nc -ll -p 5000 -e $state/import.sh &

exec kubelet --config=$state/kubelet.yaml --kubeconfig=$state/kubeconfig \
	--hostname-override="$1" --node-ip="$2" --v=2 >/var/log/kubelet.log 2>&1
