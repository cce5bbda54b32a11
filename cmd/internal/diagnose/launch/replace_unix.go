//go:build unix

package launch

import (
	"os"
	"runtime"
	"strings"
	"syscall"
)

// The program inherits its state from the thread that calls exec, and only the main
// thread has all the state that this process was started with. New threads lose the
// parent-death signal, for example. A goroutine can be locked to the main thread only
// during initialisation.
func init() {
	if len(os.Args) > 1 && os.Args[1] == "exec" {
		runtime.LockOSThread()
	}
}

// replaceProcess replaces this process with the program. It returns only if that fails.
func replaceProcess(path string, args []string) error {
	return cannotRun(path, syscall.Exec(path, args, environment()))
}

// environment is like os.Environ, but keeps repeated names, which Go drops. They matter
// because Go and C use a name's first value, while shells use its last. A variable that
// exec has changed appears only once.
func environment() []string {
	given, err := os.ReadFile("/proc/self/environ")
	if err != nil {
		return os.Environ()
	}
	var env []string
	unchanged := map[string]bool{} // by name, for those in env
	entries := strings.Split(string(given), "\x00")
	for _, entry := range entries[:len(entries)-1] {
		name, value, isVariable := strings.Cut(entry, "=")
		keep, repeated := unchanged[name]
		switch now, isSet := os.LookupEnv(name); {
		case !isVariable || name == "" || keep:
			env = append(env, entry)
		case !repeated && isSet:
			env, unchanged[name] = append(env, name+"="+now), now == value
		}
	}
	for _, entry := range os.Environ() {
		name, _, isVariable := strings.Cut(entry, "=")
		if _, met := unchanged[name]; isVariable && name != "" && !met {
			env = append(env, entry)
		}
	}
	return env
}
