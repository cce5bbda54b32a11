//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// hostPrograms are copied from this machine. BusyBox's mount cannot do
	// what the kubelet asks of it.
	hostPrograms = []string{"runc", "mount", "umount"}
	// unpackedPrograms maps each program that comes from a downloaded package
	// to its directory on a node.
	unpackedPrograms = map[string]string{
		"apparmor_parser": "usr/local/bin",
		"host-local":      "opt/cni/bin",
		"loopback":        "opt/cni/bin",
		"ptp":             "opt/cni/bin",
	}
	rootDirs  = []string{"cluster", "dev", "etc", "opt/cni/bin", "proc", "run", "sbin", "sys", "tmp", "usr/local/bin", "var/lib", "var/log"}
	rootFiles = map[string]string{
		"etc/group":       "root:x:0:\n",
		"etc/hosts":       "127.0.0.1 localhost\n",
		"etc/os-release":  "PRETTY_NAME=\"fitprocs test node\"\n",
		"etc/passwd":      "root:x:0:0::/:/bin/sh\n",
		"etc/resolv.conf": "",
	}
)

// A machine is a directory with what the control plane and the nodes run on.
type machine string

func (m machine) root() string    { return filepath.Join(string(m), "root") }
func (m machine) busybox() string { return filepath.Join(string(m), "busybox") }
func (m machine) kernel() string  { return filepath.Join(string(m), "vmlinuz") }
func (m machine) initrd() string  { return filepath.Join(string(m), "initrd") }

// buildMachine unpacks Debian's packages, and installs none. It cannot use the
// kernel of scripts/fetch-kernel, which comes without its modules.
func buildMachine(ctx context.Context) (machine, error) {
	depends, err := output(command(ctx, "apt-cache", "depends", "linux-image-cloud-amd64"))
	kernel := regexp.MustCompile(`Depends: (linux-image-\S+)`).FindStringSubmatch(depends)
	if err != nil || kernel == nil {
		return "", errors.New("apt does not know Debian's linux-image-cloud-amd64: run apt-get update")
	}
	packages := []string{kernel[1], "containernetworking-plugins", "apparmor"}
	versions, err := output(command(ctx, "apt-cache", append([]string{"show", "--no-all-versions"}, packages...)...))
	if err != nil {
		return "", err
	}
	programs, err := lookPaths(append([]string{"busybox"}, hostPrograms...))
	if err != nil {
		return "", err
	}
	sums, err := output(command(ctx, "sha256sum", programs...))
	if err != nil {
		return "", err
	}
	script, err := files.ReadFile("files/initrd.sh")
	if err != nil {
		return "", err
	}
	inputs := []string{versions, sums, string(script), fmt.Sprint(unpackedPrograms, rootDirs, rootFiles, guestModules)}
	dir, err := cached("machine", inputs, func(dir string) error {
		log.Print("unpacking ", strings.Join(packages, ", "))
		m, unpacked := machine(dir), filepath.Join(dir, "unpacked")
		defer os.RemoveAll(unpacked)
		if err := unpack(ctx, unpacked, packages); err != nil {
			return err
		}
		if err := m.writeBusybox(ctx, programs[0]); err != nil {
			return err
		}
		if err := m.writeRoot(ctx, unpacked, programs[1:]); err != nil {
			return err
		}
		return m.writeBoot(ctx, unpacked, script)
	})
	return machine(dir), err
}

func lookPaths(names []string) ([]string, error) {
	var paths []string
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func unpack(ctx context.Context, dir string, packages []string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return runAll(ctx, dir,
		append([]string{"apt-get", "download", "-qq"}, packages...),
		[]string{"find", ".", "-maxdepth", "1", "-name", "*.deb", "-exec", "dpkg-deb", "--extract", "{}", ".", ";"})
}

// findOne returns the file or directory under dir whose path ends in pattern.
// Debian's releases differ in what they keep under /usr.
func findOne(ctx context.Context, dir, pattern string) (string, error) {
	path, err := output(command(ctx, "find", dir, "-path", "*/"+pattern, "-print", "-quit"))
	if err == nil && path == "" {
		err = fmt.Errorf("the downloaded packages hold no %s", pattern)
	}
	return path, err
}

// writeBusybox writes a file system that has only BusyBox's commands.
func (m machine) writeBusybox(ctx context.Context, busybox string) error {
	bin := filepath.Join(m.busybox(), "bin")
	if err := run(ctx, "install", "-D", busybox, filepath.Join(bin, "busybox")); err != nil {
		return err
	}
	applets, err := output(command(ctx, busybox, "--list"))
	if err != nil {
		return err
	}
	for applet := range strings.FieldsSeq(applets) {
		if err := os.Symlink("busybox", filepath.Join(bin, applet)); err != nil && applet != "busybox" {
			return err
		}
	}
	return nil
}

// writeRoot writes the file system of the control plane and the nodes.
func (m machine) writeRoot(ctx context.Context, unpacked string, programs []string) error {
	if err := run(ctx, "cp", "-a", m.busybox(), m.root()); err != nil {
		return err
	}
	err := runAll(ctx, m.root(),
		append([]string{"mkdir", "-p"}, rootDirs...),
		[]string{"ln", "-s", "../run", "var/run"})
	if err != nil {
		return err
	}
	for name, text := range rootFiles {
		if err := os.WriteFile(filepath.Join(m.root(), name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	for _, program := range programs {
		if err := m.addProgram(ctx, program, "usr/local/bin"); err != nil {
			return err
		}
	}
	for name, dir := range unpackedPrograms {
		program, err := findOne(ctx, unpacked, name)
		if err != nil {
			return err
		}
		if err := m.addProgram(ctx, program, dir); err != nil {
			return err
		}
	}
	return nil
}

// addProgram copies a program into dir, and its libraries to their own paths.
func (m machine) addProgram(ctx context.Context, program, dir string) error {
	listing, _ := output(command(ctx, "ldd", program)) // it fails for a static program
	commands := [][]string{{"cp", "-L", program, dir}}
	for _, library := range libraries(listing) {
		commands = append(commands, []string{"cp", "-L", "--parents", library, "."})
	}
	return runAll(ctx, m.root(), commands...)
}

// libraries returns the files that ldd lists.
func libraries(listing string) []string {
	return slices.DeleteFunc(strings.Fields(listing), func(word string) bool { return !filepath.IsAbs(word) })
}
