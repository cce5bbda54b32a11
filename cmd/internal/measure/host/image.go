package host

import (
	"archive/tar"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// importImage makes an image that holds a local program and nothing that it
// does not need, and returns the program's path within.
func importImage(tag, binary string) (string, error) {
	path, err := exec.LookPath(binary)
	if err != nil {
		return "", err
	}
	libraries, err := sharedLibraries(path)
	if err != nil {
		return "", fmt.Errorf("%w; build it for Linux with CGO_ENABLED=0, or name an image that has it with --image", err)
	}
	entrypoint := "/app/" + filepath.Base(path)
	files := map[string]string{entrypoint: path}
	for _, library := range libraries {
		files[library] = library
	}
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(writeRoot(w, files)) }()
	_, err = runDocker(dockerTimeout, r, "import", "--change", "LABEL "+dockerLabel+"=image", "-", tag)
	return entrypoint, err
}

// sharedLibraries lists what a dynamically linked program loads. Plain
// `go build` makes such a program of anything that imports net.
func sharedLibraries(path string) ([]string, error) {
	f, err := elf.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Linux executable, so it cannot run in an empty image", path)
	}
	defer f.Close()
	if !slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return nil, nil
	}
	out, err := exec.Command("ldd", path).Output()
	if err != nil {
		return nil, fmt.Errorf("%s is dynamically linked, and ldd cannot list its libraries: %w", path, err)
	}
	return slices.DeleteFunc(strings.Fields(string(out)), func(word string) bool { return !filepath.IsAbs(word) }), nil
}

// writeRoot writes a root file system: /tmp, and files by their place in it.
func writeRoot(w io.Writer, files map[string]string) error {
	archive := tar.NewWriter(w)
	if err := archive.WriteHeader(&tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}); err != nil {
		return err
	}
	for name, source := range files {
		data, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Name: name[1:], Mode: 0o755, Size: int64(len(data))}); err != nil {
			return err
		}
		if _, err := archive.Write(data); err != nil {
			return err
		}
	}
	return archive.Close()
}
