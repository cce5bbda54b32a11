// Command shop is a server that knows nothing of fitprocs. It holds a catalogue, answers
// with pages of it as JSON, and exports client_golang's default metrics.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type item struct {
	Name, Description string
	Prices            map[string]int
}

// catalogue takes about that many MiB.
func catalogue(mebibytes int) []*item {
	items := make([]*item, mebibytes<<10)
	for i := range items {
		items[i] = &item{fmt.Sprint("item-", i), strings.Repeat("word ", 140), map[string]int{"EUR": i, "USD": 2 * i}}
	}
	return items
}

func main() {
	live := flag.Int("live", 20, "MiB of catalogue")
	start := flag.Int("start", 0, "MiB that it needs for a moment at its start")
	page := flag.Int("page", 20, "items in an answer")
	leak := flag.Int("leak", 0, "items that each request leaks")
	flag.Parse()
	items := catalogue(*live)
	runtime.KeepAlive(catalogue(*start))
	if *start > 0 {
		runtime.GC() // so that no scrape sees it
	}

	var mu sync.Mutex
	var leaked []*item
	http.Handle("/metrics", promhttp.Handler())
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		first := rand.IntN(len(items) - *page)
		text, _ := json.Marshal(items[first : first+*page])
		var copies []*item
		_ = json.Unmarshal(text, &copies)
		mu.Lock()
		leaked = append(leaked, copies[:*leak]...)
		mu.Unlock()
		_ = json.NewEncoder(w).Encode(copies[0])
	})
	log.Fatal(http.ListenAndServe(":8080", nil))
}
