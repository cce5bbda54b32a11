// Command idle says that it has started, and waits for its input to end.
package main

import (
	"io"
	"os"
)

func main() {
	_, _ = os.Stdout.WriteString("\n")
	_, _ = io.Copy(io.Discard, os.Stdin)
}
