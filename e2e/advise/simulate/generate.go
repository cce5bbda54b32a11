package simulate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"
)

// Kinds are the kinds of service that [Generate] makes, in turn.
var Kinds = []string{"oversized", "garbage", "starved", "leaking", "start-peak", "daily-peak", "high-gogc", "cgo", "files", "killed", "budget", "fitting"}

// KindOf returns the kind of a generated service.
func KindOf(s *Service) string { return s.Name[:strings.LastIndex(s.Name, "-")] }

// Generate returns services of random sizes. The same seed gives the same ones.
func Generate(seed uint64, count int) (services []*Service) {
	random := rand.New(rand.NewPCG(seed, 0))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	wholeMiB := func(bytes float64) float64 { return math.Ceil(bytes/MiB) * MiB }
	for i := range count {
		kind := Kinds[i%len(Kinds)]
		s := &Service{
			Namespace: fmt.Sprint("team-", i%20), Name: fmt.Sprintf("%s-%dx%d", kind, seed, i), Pods: 1,
			Client: []Client{Current, Current, Current, Old, OpenTelemetry}[random.IntN(5)],
			CPU:    between(0.05, 1.5), Live: between(10, 500) * MiB, Swing: between(0.02, 0.3), Outside: between(2, 20) * MiB,
			Collecting: time.Duration(between(0.2, 1.5) * float64(time.Millisecond)),
		}
		s.Allocation = s.CPU * between(20, 300) * MiB
		s.ReplacedEvery = []time.Duration{0, 0, 17 * time.Hour, 24 * time.Hour}[random.IntN(4)]
		limit := s.Live*between(8, 20) + 128*MiB
		s.CPULimit = math.Ceil(s.CPU * between(4, 12))
		s.CPURequest = s.CPULimit
		switch kind {
		case "garbage":
			s.GOGC, s.GOMEMLIMIT = -1, wholeMiB(0.9*limit-s.Outside)
			s.Client %= OpenTelemetry // whose metrics cannot tell
		case "starved":
			s.CPULimit = math.Ceil(100*s.CPU*between(0.6, 0.9)) / 100
			s.CPURequest = s.CPULimit
		case "leaking":
			s.Leak = s.Live * between(0.2, 0.6) / (24 * time.Hour).Seconds()
		case "start-peak":
			s.Start, s.StartFor, s.ReplacedEvery = s.Live*between(1, 3), time.Duration(between(15, 180))*time.Second, 17*time.Hour
			s.Client %= OpenTelemetry // which has no high-water mark
		case "daily-peak":
			s.Spike, s.SpikeFor = s.Live*between(1, 2.5), time.Duration(between(2, 30))*time.Minute
			if random.IntN(2) == 0 {
				s.GOGC, s.GOMEMLIMIT = -1, wholeMiB(0.9*limit-s.Outside)
			}
		case "high-gogc":
			s.GOGC = 400
		case "cgo":
			s.Outside = s.Live * between(1, 3)
		case "files":
			s.Cache = s.Live * between(2, 40)
		case "killed":
			s.Swing, limit = 0.4, s.Live*between(1.6, 1.9)+s.Outside+6*MiB
		case "budget":
			s.Client = Fitprocs
		case "fitting":
			limit = 2.6*s.Live + 2*s.Outside + 16*MiB
			s.GOMEMLIMIT, s.CPURequest, s.CPULimit = wholeMiB(0.9*limit-s.Outside), math.Ceil(150*s.CPU)/100, 0
		}
		s.MemoryRequest, s.MemoryLimit = wholeMiB(limit), wholeMiB(limit)
		services = append(services, s)
	}
	return services
}
