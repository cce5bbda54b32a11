//go:build linux

package cluster

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// startGuest boots V2Node from a disk with the same files as the containers.
func (c *Cluster) startGuest(ctx context.Context, m machine) error {
	// The kernel hands what follows "--" to init.
	kernelArgs := append([]string{"console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests mitigations=off --",
		path.Base(subnet)}, V2Node.arguments()...)
	return runAll(ctx, c.Dir,
		[]string{"cp", "-al", m.root(), "tree"},
		[]string{"cp", "-al", "bin/", "state", "tree/cluster"},
		[]string{"mke2fs", "-q", "-t", "ext4", "-d", "tree", "disk", "8G"},
		[]string{"rm", "-r", "tree"},
		[]string{"ip", "tuntap", "add", tap, "mode", "tap"},
		[]string{"ip", "link", "set", tap, "master", bridge, "up"},
		[]string{"qemu-system-x86_64", "-accel", "tcg", "-smp", "4", "-m", "4096",
			"-daemonize", "-pidfile", c.path("qemu.pid"), "-no-reboot", "-display", "none", "-monitor", "none",
			"-serial", "file:console.log", "-serial", "file:guest.log",
			"-drive", "file=disk,format=raw,if=virtio,cache=unsafe",
			"-nic", "tap,ifname=" + tap + ",script=no,downscript=no,model=virtio-net-pci",
			"-kernel", m.kernel(), "-initrd", m.initrd(), "-append", strings.Join(kernelArgs, " ")})
}

// guestPID returns QEMU's process, or 0. The file may be older than the last
// boot, so the process must still be the one that was told to write it.
func (c *Cluster) guestPID() int {
	file := c.path("qemu.pid")
	text, _ := os.ReadFile(file)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if !bytes.Contains(args, []byte("\x00-pidfile\x00"+file+"\x00")) {
		return 0
	}
	return pid
}

func (c *Cluster) removeGuest(ctx context.Context) error {
	for pid := c.guestPID(); pid != 0; pid = c.guestPID() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // the next round sees whether it worked
		select {
		case <-ctx.Done():
			return fmt.Errorf("QEMU, process %d, did not stop: %w", pid, ctx.Err())
		case <-time.After(100 * time.Millisecond):
		}
	}
	if link, _ := net.InterfaceByName(tap); link == nil {
		return nil
	}
	return run(ctx, "ip", "link", "delete", tap)
}
