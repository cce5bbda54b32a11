//go:build linux

package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestCredentialsServeTheirPurposes(t *testing.T) {
	files, err := credentials("10.0.0.1", time.Now())
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(files["ca.crt"])
	for _, c := range []struct {
		name, address string
		usage         x509.ExtKeyUsage
		valid         bool
	}{
		{"server", "10.0.0.1", x509.ExtKeyUsageServerAuth, true},
		{"server", "10.0.0.2", x509.ExtKeyUsageServerAuth, false},
		{"server", "", x509.ExtKeyUsageClientAuth, false},
		{"admin", "", x509.ExtKeyUsageClientAuth, true},
	} {
		pair, err := tls.X509KeyPair(files[c.name+".crt"], files[c.name+".key"])
		if err != nil {
			t.Fatal(err)
		}
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: c.address, KeyUsages: []x509.ExtKeyUsage{c.usage}})
		if (err == nil) != c.valid {
			t.Errorf("%+v: %v", c, err)
		}
		if admin := slices.Contains(pair.Leaf.Subject.Organization, "system:masters"); admin != (c.name == "admin") {
			t.Errorf("%s is in the groups %v", c.name, pair.Leaf.Subject.Organization)
		}
	}
}

func TestAddressRangesLieInTheSubnetAndApart(t *testing.T) {
	machines := netip.MustParsePrefix(machineRange)
	ranges := []netip.Prefix{machines, netip.MustParsePrefix(serviceRange)}
	addresses := []string{controlAddress}
	for _, node := range Nodes {
		ranges, addresses = append(ranges, netip.MustParsePrefix(node.podRange)), append(addresses, node.address)
	}
	for i, r := range ranges {
		if !netip.MustParsePrefix(subnet).Contains(r.Addr()) || slices.ContainsFunc(ranges[:i], r.Overlaps) {
			t.Errorf("%v is outside %s, or overlaps one of %v", r, subnet, ranges[:i])
		}
	}
	for i, address := range addresses {
		if !machines.Contains(netip.MustParseAddr(address)) || slices.Contains(addresses[:i], address) {
			t.Errorf("%s is outside %v, or taken", address, machines)
		}
	}
}

func TestModulesLoadAfterThoseTheyNeed(t *testing.T) {
	const modulesDep = `kernel/net.ko.xz: kernel/virtio.ko.xz kernel/ring.ko.xz
kernel/blk.ko.xz: kernel/ring.ko.xz
kernel/virtio.ko.xz: kernel/ring.ko.xz
kernel/ring.ko.xz:
kernel/unwanted.ko.xz:
`
	got := loadOrder(modulesDep, []string{"net", "built_in", "blk"})
	want := []string{"kernel/ring.ko.xz", "kernel/virtio.ko.xz", "kernel/net.ko.xz", "kernel/blk.ko.xz"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLibrariesIncludeTheLoader(t *testing.T) {
	got := libraries("\tlinux-vdso.so.1 (0x7f)\n\tlibc.so.6 => /lib/libc.so.6 (0x7e)\n\t/lib64/ld.so.2 (0x7d)\n")
	if want := []string{"/lib/libc.so.6", "/lib64/ld.so.2"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMissingProgramsAreNamedByPackage(t *testing.T) {
	got := missingPackages(func(program string) bool { return program != "ip" && program != "busybox" })
	if want := []string{"busybox-static", "iproute2"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestStampedVersionsAreThoseBuilt(t *testing.T) {
	for _, module := range []string{"k8s.io/kubernetes", "helm.sh/helm/v4"} {
		version := regexp.MustCompile(module + ` (v\S+)`).FindStringSubmatch(kubernetesMod)
		if version == nil || !strings.Contains(fmt.Sprint(goBuilds), "ersion="+version[1]+" ") {
			t.Errorf("%s is not stamped with its version: %v", module, version)
		}
	}
}

func TestCacheKeepsOnlyFinishedBuilds(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for i, step := range []struct {
		inputs []string
		err    error
		builds bool
	}{
		{[]string{"a", "b"}, io.ErrUnexpectedEOF, true},
		{[]string{"a", "b"}, nil, true},
		{[]string{"a", "b"}, nil, false},
		{[]string{"a b"}, nil, true},
		{[]string{"a", "b"}, nil, false},
	} {
		built := false
		dir, err := cached("thing", step.inputs, func(dir string) error {
			built = true
			testenv.WriteFile(t, filepath.Join(dir, fmt.Sprint(i)), "")
			return step.err
		})
		if built != step.builds || !errors.Is(err, step.err) {
			t.Fatalf("step %d: built %v, error %v", i, built, err)
		}
		if held, _ := os.ReadDir(dir); err == nil && len(held) != 1 {
			t.Errorf("step %d: the directory holds %v, want one build's file", i, held)
		}
	}
}

func TestOneRunAtATime(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for range 2 {
		first, err := Lock()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Lock(); err == nil {
			t.Error("the lock was taken twice")
		}
		first.Close()
	}
}

func TestAStalePIDFileNamesNoGuest(t *testing.T) {
	c := &Cluster{Dir: t.TempDir()}
	file := c.path("qemu.pid")
	fakeQEMU := exec.CommandContext(t.Context(), "sh", "-c", "echo; read line", "-pidfile", file)
	input, _ := fakeQEMU.StdinPipe()
	started, _ := fakeQEMU.StdoutPipe()
	if err := fakeQEMU.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { input.Close(); _ = fakeQEMU.Wait() }()
	if _, err := started.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	for written, want := range map[int]int{os.Getpid(): 0, fakeQEMU.Process.Pid: fakeQEMU.Process.Pid} {
		testenv.WriteFile(t, file, fmt.Sprintln(written))
		if got := c.guestPID(); got != want {
			t.Errorf("with %d in the file: got %d, want %d", written, got, want)
		}
	}
}

func TestAnImageCountsOnlyIfTheNodeConfirmsIt(t *testing.T) {
	for reply, ok := range map[string]bool{"unpacking\nimported\n": true, "ctr: no space left\n": false, "": false} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = io.Copy(io.Discard, conn)
				_, _ = io.WriteString(conn, reply)
				conn.Close()
			}
		}()
		err = sendImage(t.Context(), listener.Addr().String(), []byte("archive"))
		if (err == nil) != ok || err != nil && !strings.Contains(err.Error(), strings.TrimSpace(reply)) {
			t.Errorf("reply %q: %v", reply, err)
		}
		listener.Close()
	}
}
