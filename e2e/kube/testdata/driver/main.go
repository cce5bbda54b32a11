// Command driver sends load to the pods that ask for it by their annotations, and lists
// them for Prometheus, whose build in Debian cannot ask Kubernetes itself.
package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const account = "/var/run/secrets/kubernetes.io/serviceaccount/"

type pod struct {
	Metadata struct {
		Namespace, Name string
		// "ports" are scraped. "rate" is requests a second; or "turn" is how many it gets, as
		// fast as it can answer, when its turn comes. "path" and "body" are the request.
		Annotations map[string]string
	}
	Status struct{ PodIP string }
}

var (
	pods   atomic.Pointer[[]pod]
	client = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
)

func main() {
	api := flag.String("api", "", "the API server's URL")
	length := flag.Duration("for", time.Hour, "when the load ends")
	flag.Parse()
	pods.Store(new([]pod))
	go func() {
		for range time.Tick(2 * time.Second) {
			if err := list(*api); err != nil {
				log.Print(err)
			}
		}
	}()
	end := time.Now().Add(*length)
	go sendSteadily(end)
	go sendInTurn(end)
	log.Fatal(http.ListenAndServe(":8081", http.HandlerFunc(targets)))
}

func list(api string) error {
	token, err := os.ReadFile(account + "token")
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodGet, api+"/api/v1/pods?labelSelector=driven&fieldSelector=status.phase=Running", nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct{ Items []pod }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return err
	}
	pods.Store(&answer.Items)
	return nil
}

// targets gives no label for the container, as is usual with scraping by annotations.
func targets(w http.ResponseWriter, _ *http.Request) {
	type group struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	groups := []group{}
	for _, p := range *pods.Load() {
		for port := range strings.FieldsSeq(cmp.Or(p.Metadata.Annotations["ports"], "8080")) {
			groups = append(groups, group{[]string{p.Status.PodIP + ":" + port}, map[string]string{"namespace": p.Metadata.Namespace, "pod": p.Metadata.Name}})
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(groups)
}

func (p pod) number(annotation string) int {
	n, _ := strconv.Atoi(p.Metadata.Annotations[annotation])
	return n
}

func (p pod) send() {
	notes := p.Metadata.Annotations
	response, err := client.Post("http://"+p.Status.PodIP+":8080"+notes["path"], "application/json", strings.NewReader(notes["body"]))
	if err == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}

// sendSteadily drops what a pod has no room for, as a load balancer would.
func sendSteadily(end time.Time) {
	const ticks, mostInFlight = 10, 16
	slots := map[string]chan struct{}{}
	for now := range time.Tick(time.Second / ticks) {
		if now.After(end) {
			return
		}
		for _, p := range *pods.Load() {
			if slots[p.Status.PodIP] == nil {
				slots[p.Status.PodIP] = make(chan struct{}, mostInFlight)
			}
			slot := slots[p.Status.PodIP]
			for range p.number("rate") / ticks {
				select {
				case slot <- struct{}{}:
					go func() { p.send(); <-slot }()
				default:
				}
			}
		}
	}
}

func sendInTurn(end time.Time) {
	const connections = 8
	for ; time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		for _, p := range *pods.Load() {
			var senders sync.WaitGroup
			for range min(connections, p.number("turn")) {
				senders.Go(func() {
					for range p.number("turn") / connections {
						p.send()
					}
				})
			}
			senders.Wait()
		}
	}
}
