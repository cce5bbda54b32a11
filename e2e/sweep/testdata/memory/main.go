// Command memory takes memory in the ways that a sizing must notice. With -addr it is a
// server, and otherwise a batch job.
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"
)

const mib, entryBytes = 1 << 20, 128 << 10

var (
	addr  = flag.String("addr", "", "where to listen")
	keep  = flag.Int("keep", 0, "MiB that it holds from the start")
	shm   = flag.Int("shm", 0, "MiB that it writes to a file in memory")
	cache = flag.Int("cache", 0, "MiB of a cache, to which each request or step adds 128 KiB")
	child = flag.Int("child", 0, "MiB that a child takes for each request")
	steps = flag.Int("steps", 0, "how many steps a batch job takes")
	sleep = flag.Duration("sleep", 0, "how long a batch job waits first")
	last  = flag.Int("last", 0, "MiB that a batch job takes just before it ends")

	mu      sync.Mutex
	kept    []byte
	entries [][]byte
	added   int
)

func touched(size int) []byte { return bytes.Repeat([]byte{1}, size) }

func work() error {
	if *child > 0 {
		return exec.Command(os.Args[0], "-last", strconv.Itoa(*child)).Run()
	}
	mu.Lock()
	defer mu.Unlock()
	if len(entries) > 0 {
		entry := touched(entryBytes)
		sum := sha256.Sum256(entry)
		entries[added%len(entries)] = append(entry[:0], sum[:]...)
		added++
	}
	return nil
}

func main() {
	flag.Parse()
	kept, entries = touched(*keep*mib), make([][]byte, *cache*mib/entryBytes)
	if *shm > 0 {
		file, err := os.CreateTemp("/dev/shm", "")
		for chunk := touched(mib); err == nil && *shm > 0; *shm-- {
			_, err = file.Write(chunk)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	if *addr != "" {
		log.Fatal(http.ListenAndServe(*addr, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if work() != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})))
	}
	time.Sleep(*sleep)
	for range *steps {
		_ = work()
	}
	kept = append(kept, touched(*last * mib)[:0]...)
}
