#!/bin/sh
# Usage: guest.sh PREFIX_LENGTH NAME ADDRESS POD_RANGE
# The guest's init. The guest powers off when the node stops.
set -eu
export PATH=/cluster/bin:/usr/local/bin:/bin
prefix=$1
shift
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t securityfs security /sys/kernel/security
mount -t cgroup2 -o nsdelegate cgroup2 /sys/fs/cgroup
mount -t tmpfs run /run
mount -t devtmpfs dev /dev
mkdir -p /dev/pts /dev/shm
mount -t devpts pts /dev/pts
sysctl -q -p /cluster/state/sysctl.conf
# containerd enforces its default AppArmor profile if it finds the parser here.
ln -s /usr/local/bin/apparmor_parser /sbin/

hostname "$1"
ip link set lo up
ip link set eth0 up
ip address add "$2/$prefix" dev eth0

tail -F /var/log/containerd.log /var/log/kubelet.log >/dev/ttyS1 2>/dev/null &
/cluster/state/node.sh "$@" || sleep 2 # for tail to catch up
poweroff -f
