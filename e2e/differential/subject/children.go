//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/fitprocs/fitprocs/e2e/differential/program"
)

type child struct {
	cmd   *exec.Cmd
	input io.Closer
}

// start has a build of this program take one step, and waits for that. The child then
// keeps its memory until it is stopped.
func (p *process) start(build string, step program.Step) {
	spec := must(json.Marshal(program.Spec{Steps: []program.Step{step}}))
	path := filepath.Join(filepath.Dir(must(os.Executable())), filepath.Base(build))
	cmd := exec.Command(path, "-child", string(spec))
	cmd.Stderr = os.Stderr
	c, output := child{cmd, must(cmd.StdinPipe())}, must(cmd.StdoutPipe())
	check(cmd.Start())
	_, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		log.Fatalf("child: %v", cmd.Wait())
	}
	p.children = append(p.children, c)
}

func (c child) stop() {
	check(c.input.Close())
	err := c.cmd.Wait()
	if err != nil {
		log.Fatalf("child: %v", err)
	}
}
