package advise

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang/snappy"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/fitprocs/fitprocs/e2e/advise/simulate"
)

var fleets = flag.String("fleets", "", "a directory in which BenchmarkFleet keeps its databases from run to run")

const week = 7 * day

// fleet returns a Prometheus with a week of that many containers, scraped every minute.
func fleet(b *testing.B, containers int) server {
	const replicas = 4
	services := simulate.Generate(1, containers/replicas)
	for _, s := range services {
		s.Pods = replicas
	}
	d := newDatabase(b, services...)
	d.Ticks = 1
	if *fleets != "" {
		d.dir = filepath.Join(*fleets, fmt.Sprint(containers))
	}
	filled := filepath.Join(d.dir, "filled")
	if _, err := os.Stat(filled); err == nil {
		d.Now = d.Now.Add(week)
	} else {
		must(b, os.RemoveAll(d.dir))
		d.send(b, week)
		must(b, os.WriteFile(filled, nil, 0o644))
	}
	s := d.serve(b)
	s.awaitCompaction(b)
	return s
}

// send fills the database by remote write. As text for promtool, a week of a fleet is over 50 GB.
func (d *database) send(b *testing.B, length time.Duration) {
	const stretch = 50 * time.Minute // Prometheus takes no sample that is an hour behind its newest
	s := d.serve(b, "--web.enable-remote-write-receiver")
	defer s.stop()
	for end := d.Now.Add(length); d.Now.Before(end); {
		var senders sync.WaitGroup
		span := min(stretch, end.Sub(d.Now))
		for services := range slices.Chunk(d.Services, (len(d.Services)+3)/4) {
			part := *d.Cluster
			part.Services = services
			senders.Go(func() {
				response, err := http.Post(s.url+"/api/v1/write", "application/x-protobuf", bytes.NewReader(writeRequest(&part, span)))
				if err != nil {
					b.Error(err)
					return
				}
				defer response.Body.Close()
				if said, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusNoContent {
					b.Errorf("%s: %s", response.Status, said)
				}
			})
		}
		if senders.Wait(); b.Failed() {
			b.FailNow()
		}
		d.Now = d.Now.Add(span)
	}
	s.awaitCompaction(b)
}

// writeRequest lets time pass, and returns the samples in remote write's format.
func writeRequest(c *simulate.Cluster, length time.Duration) []byte {
	field := func(to []byte, number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), value)
	}
	var order []*simulate.Series
	messages := map[*simulate.Series]*[]byte{}
	c.Run(length, func(s *simulate.Series, at time.Time, value float64) {
		message := messages[s]
		if message == nil {
			message, order = new([]byte), append(order, s)
			messages[s] = message
			for _, label := range slices.SortedFunc(slices.Chunk(s.Labels, 2), slices.Compare) {
				*message = field(*message, 1, field(field(nil, 1, []byte(label[0])), 2, []byte(label[1])))
			}
		}
		sample := protowire.AppendFixed64(protowire.AppendTag(make([]byte, 0, 20), 1, protowire.Fixed64Type), math.Float64bits(value))
		*message = field(*message, 2, protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), uint64(at.UnixMilli())))
	})
	var request []byte
	for _, s := range order {
		request = field(request, 1, *messages[s])
	}
	return snappy.Encode(nil, request)
}

// awaitCompaction returns once the server has stopped rewriting its blocks, which it tries every minute.
func (s server) awaitCompaction(b *testing.B) {
	state := func() (lines []string) {
		response, err := http.Get(s.url + "/metrics")
		must(b, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		must(b, err)
		for line := range strings.Lines(string(text)) {
			if strings.HasPrefix(line, "prometheus_tsdb_compactions_total ") || strings.HasPrefix(line, "prometheus_tsdb_compaction_populating_block ") {
				lines = append(lines, line)
			}
		}
		return lines
	}
	for before := state(); ; before = state() {
		if time.Sleep(10 * time.Second); slices.Equal(before, state()) && strings.HasSuffix(before[0], " 0\n") {
			return
		}
	}
}

// awaitPeak returns the most MiB that a process has had resident, once it has ended. What wait
// reports would begin at this process's own peak.
func awaitPeak(pid int) (mebibytes float64) {
	for ; ; time.Sleep(20 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes float64
		if _, err := fmt.Sscan(line, &kibibytes); err != nil {
			return mebibytes
		}
		mebibytes = kibibytes / 1024
	}
}

// BenchmarkFleet times advise on a week of 200 containers and of 2,000, in turn. Prometheus
// runs on the same machine, and takes most of the time.
func BenchmarkFleet(b *testing.B) {
	sizes := []int{200, 2000}
	servers := []server{fleet(b, sizes[0]), fleet(b, sizes[1])}
	servers[0].run(b) // builds the command
	seconds, mebibytes := make([][]float64, len(sizes)), make([]float64, len(sizes))
	for b.Loop() {
		for i, s := range servers {
			var stdout bytes.Buffer
			cmd := s.command(b, "--since=7d", "--json", "--out", filepath.Join(b.TempDir(), "advice"))
			cmd.Stdout = &stdout
			start := time.Now()
			must(b, cmd.Start())
			mebibytes[i] = max(mebibytes[i], awaitPeak(cmd.Process.Pid))
			must(b, cmd.Wait())
			took := time.Since(start).Seconds()
			seconds[i] = append(seconds[i], took)
			var got report
			if err := json.Unmarshal(stdout.Bytes(), &got); err != nil || 4*len(got.Workloads) != sizes[i] {
				b.Fatalf("advice for %d workloads: %v", len(got.Workloads), err)
			}
			b.Logf("%d containers: %.1f s, of which advise used %.1f s of CPU", sizes[i], took, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, size := range sizes {
		slices.Sort(seconds[i])
		b.ReportMetric(seconds[i][b.N/2], fmt.Sprint("s/", size))
		b.ReportMetric(mebibytes[i], fmt.Sprint("MiB/", size))
	}
	b.ReportMetric(seconds[1][b.N/2]/seconds[0][b.N/2], "ratio")
}
