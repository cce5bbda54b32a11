//go:build unix

package launch

import (
	"os"
	"runtime"
	"strings"
	"syscall"
)

// The program inherits from the thread that calls exec, and only the main
// thread has all that we were given: new ones lose the parent-death signal, for
// one. A goroutine can be tied to the main thread only during initialisation.
func init() {
	if len(os.Args) > 1 && os.Args[1] == "exec" {
		runtime.LockOSThread()
	}
}

// become replaces this process, and so returns only an error.
func become(path string, args []string) error {
	return cannotRun(path, syscall.Exec(path, args, environment()))
}

// environment is os.Environ with the repeated names that Go drops. They matter,
// since Go and C take a name's first value but shells its last. A variable that
// we changed appears once.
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
