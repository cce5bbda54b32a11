//go:build linux

package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
)

// sandboxImage is on every node. It only sleeps.
const sandboxImage = "localhost/fitprocs-test/busybox:dev"

// importPort is where node.sh takes images. The guest has no other way in.
const importPort = "5000"

func (c *Cluster) loadBusybox(ctx context.Context, m machine) error {
	if err := importImage(ctx, sandboxImage, m.busybox(), `CMD ["/bin/sleep", "inf"]`); err != nil {
		return err
	}
	return errors.Join(c.LoadImage(ctx, sandboxImage), run(ctx, "docker", "image", "rm", sandboxImage))
}

// importImage makes an image of a directory, with one Dockerfile instruction.
func importImage(ctx context.Context, name, dir, instruction string) error {
	return runIn(ctx, dir, "sh", "-c", `tar -c . | docker import "$@"`, "sh",
		"--change", instruction, "--change", "LABEL "+label+"=", "-", name)
}

// LoadImage copies an image from Docker to every node. Begin its name with localhost/
// and avoid the tag latest, so that no kubelet tries to pull it.
func (c *Cluster) LoadImage(ctx context.Context, name string) error {
	token, err := os.ReadFile(c.path("state", "token"))
	if err != nil {
		return err
	}
	request := bytes.NewBuffer(append(token, '\n'))
	var stderr bytes.Buffer
	save := command(ctx, "docker", "save", name)
	save.Stdout, save.Stderr = request, &stderr
	if err := save.Run(); err != nil {
		return fmt.Errorf("%v: %w: %s", save, err, &stderr)
	}
	errs := make([]error, len(Nodes))
	var sending sync.WaitGroup
	for i, node := range Nodes {
		sending.Go(func() {
			if err := sendImage(ctx, net.JoinHostPort(node.address, importPort), request.Bytes()); err != nil {
				errs[i] = fmt.Errorf("loading %s on %s: %w", name, node.Name, err)
			}
		})
	}
	sending.Wait()
	return errors.Join(errs...)
}

// sendImage is the client of import.sh.
func sendImage(ctx context.Context, address string, request []byte) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// If the node hangs up early, its reply says why.
	_, writeErr := conn.Write(request)
	_ = conn.(*net.TCPConn).CloseWrite()
	reply, readErr := io.ReadAll(conn)
	if bytes.HasSuffix(reply, []byte("imported\n")) {
		return nil
	}
	return errors.Join(fmt.Errorf("the node replied %q", reply), writeErr, readErr)
}
