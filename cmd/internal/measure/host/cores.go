package host

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// coreList writes rising CPU numbers as the kernel does: "0-2,5".
func coreList(cores []int) string {
	var spans []string
	for first := 0; first < len(cores); {
		last := first
		for last+1 < len(cores) && cores[last+1] == cores[last]+1 {
			last++
		}
		if last == first {
			spans = append(spans, strconv.Itoa(cores[first]))
		} else {
			spans = append(spans, fmt.Sprintf("%d-%d", cores[first], cores[last]))
		}
		first = last + 1
	}
	return strings.Join(spans, ",")
}

// splitCores sets a quarter of the cores aside for the load generator, if the
// program can do without them. With a CPU limit, the program must keep more cores
// than the limit, or it could never be throttled. Without one, it must keep enough
// for the GOMAXPROCS of every candidate.
func splitCores(cores []int, launches []testbed.Launch) (program, generator []int) {
	keep := len(cores) - len(cores)/4
	for _, l := range launches {
		needed := int(math.Ceil(l.CPUs)) + 1
		if l.CPUs == 0 {
			needed = cmp.Or(l.Procs, len(cores))
		}
		if keep == len(cores) || keep < needed {
			return nil, nil
		}
	}
	return cores[:keep], cores[keep:]
}
