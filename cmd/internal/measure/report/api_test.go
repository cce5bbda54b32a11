package report

import (
	"fmt"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/internal/apirecord"
)

func TestAPIColumns(t *testing.T) {
	var lines []string
	for i, field := range csvFields(results.Run{}, results.Candidate{}, 0) {
		lines = append(lines, fmt.Sprintf("runs.csv %02d %s", i+1, field.Name))
	}
	apirecord.Check(t, "csv", lines)
}
