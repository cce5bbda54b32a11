//go:build linux

package cluster

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// guestModules drive the guest's disk and network, and its containers'.
var guestModules = []string{"virtio_pci", "virtio_blk", "virtio_net", "overlay", "veth"}

// writeBoot writes the guest's kernel, and an initrd that runs script.
func (m machine) writeBoot(ctx context.Context, unpacked string, script []byte) error {
	kernel, err := findOne(ctx, unpacked, "boot/vmlinuz-*")
	if err != nil {
		return err
	}
	version := strings.TrimPrefix(filepath.Base(kernel), "vmlinuz-")
	modules, err := findOne(ctx, unpacked, "lib/modules/"+version)
	if err != nil {
		return err
	}
	base := strings.TrimSuffix(modules, "lib/modules/"+version)
	if err := run(ctx, "busybox", "depmod", "-b", base, version); err != nil {
		return err
	}
	dependencies, err := os.ReadFile(filepath.Join(modules, "modules.dep"))
	if err != nil {
		return err
	}
	tree := filepath.Join(unpacked, "initrd")
	commands := [][]string{{"cp", kernel, m.kernel()}, {"install", "-D", m.busybox() + "/bin/busybox", tree + "/bin/busybox"}}
	for i, module := range loadOrder(string(dependencies), guestModules) {
		commands = append(commands, []string{"install", "-D", module, fmt.Sprintf("%s/modules/%02d-%s", tree, i, path.Base(module))})
	}
	if err := runAll(ctx, modules, commands...); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(tree, "init"), script, 0o755); err != nil {
		return err
	}
	return runIn(ctx, tree, "sh", "-c", `find . | busybox cpio -o -H newc >"$0"`, m.initrd())
}

// loadOrder returns the files of the named modules, each after those that it
// needs. A module that modules.dep does not list is taken to be built in.
//
// A line of modules.dep is "FILE: NEEDED_FILE...".
func loadOrder(modulesDep string, names []string) []string {
	needs, fileOf := map[string][]string{}, map[string]string{}
	for line := range strings.Lines(modulesDep) {
		file, needed, _ := strings.Cut(line, ":")
		name, _, _ := strings.Cut(path.Base(file), ".ko")
		needs[file], fileOf[name] = strings.Fields(needed), file
	}
	var order []string
	var add func(file string)
	add = func(file string) {
		for _, needed := range needs[file] {
			add(needed)
		}
		if !slices.Contains(order, file) {
			order = append(order, file)
		}
	}
	for _, name := range names {
		if file, ok := fileOf[name]; ok {
			add(file)
		}
	}
	return order
}
