package runner

import (
	"fmt"
	"strconv"
	"strings"
)

// CoreList writes rising CPU numbers as the kernel does: "0-2,5".
func CoreList(cores []int) string {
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
