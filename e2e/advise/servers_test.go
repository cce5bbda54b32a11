package advise

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/fitprocs/fitprocs/e2e/advise/simulate"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func someServices() []*simulate.Service {
	return []*simulate.Service{service("web"), service("cart", fillsWithGarbage), service("jobs", func(s *simulate.Service) { s.Namespace = "other" })}
}

// front puts a handler before the server. It answers a request itself by returning true.
func (s server) front(t *testing.T, answers func(http.ResponseWriter, *http.Request) bool) (server, *httptest.Server) {
	target, err := url.Parse(s.url)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // advise hangs up after an error
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// As a GET, so that a handler can read the query and still pass it on.
		if err := r.ParseForm(); err == nil {
			r.Body, r.ContentLength, r.URL.RawQuery = http.NoBody, 0, r.Form.Encode()
		}
		if !answers(w, r) {
			r.Method = http.MethodGet
			proxy.ServeHTTP(w, r)
		}
	}))
	front.Config.ErrorLog = proxy.ErrorLog
	t.Cleanup(front.Close)
	s.url = "http://" + front.Listener.Addr().String()
	return s, front
}

func refuse(w http.ResponseWriter, status int, text string) bool {
	http.Error(w, text, status)
	return true
}

func (r result) mustFail(t *testing.T, status int, says string) {
	t.Helper()
	if r.state.ExitCode() != status || r.stdout != "" || !strings.Contains(r.stderr, says) || strings.Contains(r.stderr, "hunter2") {
		t.Errorf("want status %d, %q and no secret, got %v", status, says, r)
	}
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	testenv.WriteFile(t, path, text)
	return path
}

// asOnWindows is text as PowerShell's > saves it.
func asOnWindows(text string) string {
	var saved []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))) {
		saved = append(saved, byte(unit), byte(unit>>8))
	}
	return string(saved)
}

func TestWaysToAServer(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, someServices()...).record(t, 30*time.Hour)
	direct := d.serve(t)
	want := direct.run(t, "--json")
	isSame := func(t *testing.T, s server, args ...string) {
		t.Helper()
		if got := s.run(t, append(args, "--json")...); got != want {
			t.Errorf("with %q, got:\n%s\nwant:\n%s", args, got, want)
		}
	}
	behind := func(t *testing.T, answers func(http.ResponseWriter, *http.Request) bool) server {
		s, front := direct.front(t, answers)
		front.Start()
		return s
	}

	t.Run("one namespace", func(t *testing.T) {
		if r := direct.advise(t, "-n", "other"); len(r.Workloads) != 1 || r.Workloads[0].Name != "jobs" {
			t.Errorf("got %+v", r)
		}
		direct.try(t, "-n", "shpo").mustFail(t, 1, `no metrics of Go programs in the namespace "shpo"`)
	})
	t.Run("data that has stopped", func(t *testing.T) {
		server{url: direct.url, until: direct.until.Add(10 * time.Minute)}.try(t).mustFail(t, 1, "3 Go containers, but none of their pods")
	})
	t.Run("a URL as it is pasted", func(t *testing.T) {
		for _, pasted := range []string{direct.url + "/", direct.url + "/api/v1/", direct.url + "/graph?g0.expr=up", " " + strings.TrimPrefix(direct.url, "http://")} {
			isSame(t, server{url: pasted, until: direct.until})
		}
	})
	t.Run("a prefix, a tenant, a token and a private CA", func(t *testing.T) {
		s, front := direct.front(t, func(w http.ResponseWriter, r *http.Request) bool {
			path, hasPrefix := strings.CutPrefix(r.URL.Path, "/prometheus")
			r.URL.Path = path
			return !hasPrefix && refuse(w, 404, "no such page") || r.Header.Get("Authorization") != "Bearer hunter2" && refuse(w, 401, "bad token") ||
				(r.Header.Get("X-Scope-OrgID") != "shop" || r.Header.Get("Thanos-Tenant") != "shop") && refuse(w, 401, "no org id")
		})
		front.StartTLS()
		s.url = front.URL + "/prometheus"
		certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
		ca := "--ca-file=" + file(t, certificate)
		isSame(t, s, "T=hunter2", ca, "--tenant=shop", "--token-env=T")
		isSame(t, s, "--ca-file", file(t, asOnWindows(certificate)), "--tenant=shop", "--token-file", file(t, asOnWindows("Bearer hunter2\n")))
		s.try(t).mustFail(t, 1, "is not trusted")
		s.try(t, ca).mustFail(t, 1, "refused access (401 Unauthorized: bad token); give a token")
		s.try(t, "T=hunter22", ca, "--token-env=T").mustFail(t, 1, "has not expired")
		s.try(t, "T=hunter2", ca, "--token-env=T").mustFail(t, 1, "no org id")
		s.try(t, ca, "--token-env=hunter2").mustFail(t, 2, "empty or not set")
		s.try(t, ca, "--token-file", file(t, "hunter2\nhunter2\n")).mustFail(t, 2, "one line")
		s.try(t, "--ca-file", file(t, "hunter2")).mustFail(t, 2, "holds no certificate")
		s.url = front.URL
		s.try(t, ca).mustFail(t, 1, "must have any path prefix")
	})
	t.Run("a password", func(t *testing.T) {
		s := behind(t, func(w http.ResponseWriter, r *http.Request) bool {
			user, password, _ := r.BasicAuth()
			return (user != "ann" || password != "hunter2:é") && refuse(w, 403, "")
		})
		isSame(t, s, "--basic-auth-file", file(t, "ann:hunter2:é\n"))
		isSame(t, s, "P=ann:hunter2:é", "--basic-auth-env=P")
		s.try(t, "P=hunter2", "--basic-auth-env=P").mustFail(t, 2, "USER:PASSWORD")
		s.url = strings.Replace(s.url, "//", "//ann:hunter2@", 1)
		s.try(t).mustFail(t, 1, "refused access (403 Forbidden)")
	})
	t.Run("a wrong URL", func(t *testing.T) {
		behind(t, func(w http.ResponseWriter, _ *http.Request) bool { return refuse(w, 200, "<html>Grafana") }).try(t).mustFail(t, 1, "does not answer as Prometheus does")
		behind(t, func(w http.ResponseWriter, r *http.Request) bool {
			http.Redirect(w, r, "/login?state=hunter2", http.StatusFound)
			return true
		}).try(t).mustFail(t, 1, "it redirects to http://127.0.0.1")
		behind(t, func(w http.ResponseWriter, _ *http.Request) bool {
			for err, zeros := error(nil), make([]byte, mib); err == nil; {
				_, err = w.Write(zeros)
			}
			return true
		}).try(t).mustFail(t, 1, "the answer is over 128 MiB")
		closed, front := direct.front(t, nil)
		front.Close()
		closed.try(t).mustFail(t, 1, "cannot reach "+closed.url)
		server{url: "ftp://ann:hunter2@127.0.0.1", until: direct.until}.try(t).mustFail(t, 2, "takes a URL such as")
	})
	t.Run("a proxy that allows only GET, and a few hours at a time", func(t *testing.T) {
		isSame(t, behind(t, func(w http.ResponseWriter, r *http.Request) bool {
			var start, end float64
			_, _ = fmt.Sscan(r.Form.Get("start")+" "+r.Form.Get("end"), &start, &end)
			return r.Method != http.MethodGet && refuse(w, 403, "") || end-start > 10*3600 && refuse(w, 400, "the total query time range exceeds the limit")
		}))
	})
	t.Run("a busy server", func(t *testing.T) {
		var requests atomic.Int32
		isSame(t, behind(t, func(w http.ResponseWriter, _ *http.Request) bool {
			n := requests.Add(1)
			return n == 30 && refuse(w, 429, "") || n == 40 && refuse(w, 503, "no endpoints") || n == 50 && refuse(w, 500, "")
		}))
	})
	t.Run("part of an answer", func(t *testing.T) {
		for says, answer := range map[string]string{
			"the answer is partial":             `{"status":"success","data":{"resultType":"matrix","result":[]},"warnings":["store 3 is down"]}`,
			"is cut short":                      `{"status":"success","data":{"resultType":"matrix","result":[`,
			"even the smallest query was refus": "",
		} {
			behind(t, func(w http.ResponseWriter, r *http.Request) bool {
				return strings.Contains(r.Form.Get("query"), "container_memory_rss") && refuse(w, map[bool]int{true: 500, false: 200}[answer == ""], answer)
			}).try(t).mustFail(t, 1, says)
		}
	})
	t.Run("Prometheus' own limit on samples", func(t *testing.T) {
		direct.stop()
		limited := d.serve(t, "--query.max-samples=400")
		isSame(t, limited)
		if limited.query(t, "go_memstats_sys_bytes") == nil || limited.query(t, "go_memstats_sys_bytes[30h]") != nil {
			t.Error("the limit is not in effect")
		}
	})
}

func TestNothingToAdviseOn(t *testing.T) {
	t.Parallel()
	newDatabase(t).serve(t).try(t).mustFail(t, 1, "it has no metrics of containers or of Go programs between 2026-01-04")
	newDatabase(t, service("java", client(simulate.NotGo))).record(t, time.Hour).serve(t).try(t).mustFail(t, 1, "no metrics of Go's runtime")
	withoutPod := func(series string) string {
		return regexp.MustCompile(`^(go_.*),pod="[^"]*"`).ReplaceAllString(series, "$1")
	}
	newDatabase(t, service("web")).record(t, time.Hour, withoutPod).serve(t).try(t).mustFail(t, 1, "do not say which pod")
}

func TestAMissingSourceIsNamed(t *testing.T) {
	t.Parallel()
	for dropped, cuts := range map[string]bool{
		"kube_": false, "kube_pod_container_resource_limits": false, "container_": false, "container_cpu_cfs": false, "kube_pod_container_status": false,
		"go_memstats_sys": false, "kube_replicaset": true, "container_memory_rss": true, "go_memstats_alloc": true,
	} {
		drop := func(series string) string { return regexp.MustCompile("^"+dropped+".*").ReplaceAllString(series, "") }
		prometheus := newDatabase(t, service("web")).record(t, 30*time.Hour, drop).serve(t)
		r := prometheus.advise(t)
		isNamed := slices.ContainsFunc(r.Missing, func(m struct{ Source string }) bool { return strings.HasPrefix(m.Source, dropped) })
		if !isNamed || len(r.Workloads) != 1 || r.Workloads[0].cuts() != cuts || r.Workloads[0].has("missing-metrics") == cuts || !isNear(r.Workloads[0].Use.Live, 100*mib, 0.1) {
			t.Errorf("without %s: %+v", dropped, r)
		}
		if !strings.Contains(prometheus.run(t), "\n  "+dropped) || !strings.Contains(prometheus.try(t, "-o", "csv").stderr, dropped) {
			t.Errorf("the text or the CSV does not name %s", dropped)
		}
		prometheus.stop()
	}
}

func TestOtherLabels(t *testing.T) {
	t.Parallel()
	want := newDatabase(t, someServices()...).record(t, 30*time.Hour).serve(t).run(t, "-o", "csv")
	relabel := func(series string) string {
		if strings.HasPrefix(series, "go_") { // as older charts do, and with a label of the program's own
			return strings.NewReplacer(",namespace=", `,cluster="its-own",kubernetes_namespace=`, ",pod=", ",kubernetes_pod_name=").Replace(series)
		}
		if strings.HasPrefix(series, "kube_pod_created") { // which only tells new pods from old
			return ""
		}
		if strings.HasPrefix(series, "kube_") && !strings.HasPrefix(series, "kube_node") { // without honor_labels
			return strings.NewReplacer(",namespace=", `,namespace="monitoring",pod="state-0",container="state",exported_namespace=`, ",pod=", ",exported_pod=", ",container=", ",exported_container=").Replace(series)
		}
		return series
	}
	if got := newDatabase(t, someServices()...).record(t, 30*time.Hour, relabel).serve(t).run(t, "-o", "csv"); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestSeveralClusters(t *testing.T) {
	t.Parallel()
	in := func(cluster string, live float64) *simulate.Service {
		return service("db", func(s *simulate.Service) { s.Kind, s.Cluster, s.Live = "StatefulSet", cluster, live })
	}
	for label, args := range map[string][]string{"cluster": nil, "site": {"--cluster-label=site"}} {
		rename := func(series string) string { return strings.Replace(series, ",cluster=", ","+label+"=", 1) }
		prometheus := newDatabase(t, in("east", 100*mib), in("west", 500*mib)).record(t, 30*time.Hour, rename).serve(t)
		r := prometheus.advise(t, args...)
		if len(r.Workloads) != 2 || r.Workloads[0].Cluster != "east" || !isNear(r.Workloads[0].Use.Live, 100*mib, 0.1) || !isNear(r.Workloads[1].Use.Live, 500*mib, 0.1) ||
			!strings.Contains(r.Workloads[1].Command, " --context west patch statefulset db ") {
			t.Errorf("by %s: %+v", label, r)
		}
		if r := prometheus.advise(t, append(args, "--label", label+"=east")...); len(r.Workloads) != 1 || !isNear(r.Workloads[0].Use.Live, 100*mib, 0.1) || !strings.Contains(r.Workloads[0].Command, " --context east ") {
			t.Errorf("%s=east: %+v", label, r)
		}
	}
}

func TestTheLocalClusterMayHaveNoLabel(t *testing.T) {
	t.Parallel()
	r := newDatabase(t, service("db"), service("db", func(s *simulate.Service) { s.Cluster = "west" })).record(t, time.Hour).serve(t).advise(t)
	if len(r.Workloads) != 2 {
		t.Errorf("got %+v", r)
	}
}

// Thanos and Mimir move queries back to multiples of their step.
func TestTheLatestMinutesCountBehindACache(t *testing.T) {
	t.Parallel()
	web := service("web")
	d := newDatabase(t, web).record(t, 30*time.Hour+10*time.Minute)
	follow(web, settings{MemoryRequest: 150 * mib, MemoryLimit: 150 * mib})
	s, front := d.record(t, 30*time.Minute).serve(t).front(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if step, err := strconv.ParseFloat(r.Form.Get("step"), 64); err == nil {
			for _, end := range []string{"start", "end"} {
				at, _ := strconv.ParseFloat(r.Form.Get(end), 64)
				r.Form.Set(end, fmt.Sprintf("%.0f", math.Floor(at/step)*step))
			}
			r.URL.RawQuery = r.Form.Encode()
		}
		return false
	})
	front.Start()
	if w := s.advise(t, "--since=7d").find(t, "web"); !w.has("oom-killed") || w.Now.MemoryLimit != 150*mib {
		t.Errorf("got %+v", w)
	}
}
