//go:build linux

package cluster

import (
	"context"
	"debug/elf"
	"errors"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

// hostPackages maps each program that a minimal Debian may lack to its package.
var hostPackages = map[string]string{
	"busybox":            "busybox-static",
	"docker":             "docker.io",
	"ip":                 "iproute2",
	"mke2fs":             "e2fsprogs",
	"mount":              "mount",
	"qemu-system-x86_64": "qemu-system-x86",
	"runc":               "runc",
}

// prepareHost installs the packages that this machine lacks, and names anything
// else that it lacks, before any time goes into a build.
func prepareHost(ctx context.Context) error {
	if _, err := exec.LookPath("apt-get"); err != nil || runtime.GOARCH != "amd64" {
		return errors.New("the test cluster needs Debian on x86-64")
	}
	if os.Geteuid() != 0 {
		return errors.New("the test cluster needs root, to join its guest to Docker's network")
	}
	if missing := missingPackages(haveProgram); len(missing) > 0 {
		log.Print("installing ", strings.Join(missing, ", "))
		install := []string{"env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-qq", "--no-install-recommends"}
		if err := runAll(ctx, "", []string{"apt-get", "update", "-qq"}, append(install, missing...)); err != nil {
			return err
		}
	}
	version, err := output(command(ctx, "docker", "info", "--format", "{{.CgroupVersion}}"))
	if err != nil || version == "" {
		return errors.Join(errors.New("the test cluster needs a running Docker engine"), err)
	}
	if version != "1" {
		return errors.New("two of the test cluster's nodes use this machine's cgroups, which must be v1: boot with systemd.unified_cgroup_hierarchy=0")
	}
	return nil
}

func missingPackages(have func(program string) bool) []string {
	var missing []string
	for program, name := range hostPackages {
		if !have(program) {
			missing = append(missing, name)
		}
	}
	slices.Sort(missing)
	return missing
}

func haveProgram(name string) bool {
	path, err := exec.LookPath(name)
	// BusyBox runs where there is no C library.
	return err == nil && (name != "busybox" || isStatic(path))
}

func isStatic(program string) bool {
	file, err := elf.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Section(".interp") == nil
}
