#!/bin/sh
# Usage: container.sh ARGUMENTS_OF_NODE_SH...
# Makes a container fit to be a node, without changing anything on the host.
set -eu
mount() { /usr/local/bin/mount "$@"; } # the shell would prefer its own

# These are the host's and stay read-only. The kubelet is shown private files.
while IFS== read -r name value; do
	echo "$value" >"/run/$name"
	mount --bind "/run/$name" "/proc/sys/$(echo "$name" | tr . /)"
done </cluster/state/sysctl.conf

# The network and cgroup namespaces make these the container's own.
mount --bind /proc/sys/net /proc/sys/net
for dir in /proc/sys/net $(awk '$3 ~ /^cgroup/ { print $2 }' /proc/mounts); do
	mount -o remount,bind,rw "$dir"
done

# The kubelet must be able to open the kernel's log. It gets an empty one.
mkfifo /dev/kmsg
sleep inf <>/dev/kmsg &

exec /cluster/state/node.sh "$@"
