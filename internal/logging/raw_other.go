//go:build !unix

package logging

import (
	"io"
	"os"
)

// Only Unix has SIGPIPE.
func rawFile(file *os.File) io.Writer { return file }
