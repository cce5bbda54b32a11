#!/bin/busybox sh
# The guest's first program: loads the drivers and moves to the disk.
set -eu
/bin/busybox --install -s /bin
mkdir -p /dev /disk
mount -t devtmpfs dev /dev
for module in /modules/*; do insmod "$module"; done
until [ -b /dev/vda ]; do sleep 0.1; done
mount -t ext4 /dev/vda /disk
exec switch_root /disk /cluster/state/guest.sh "$@"
