package launch

import (
	"io"
	"strings"
	"testing"
)

func TestPrintEnv(t *testing.T) {
	const all = "export GOMAXPROCS=1\nexport GOMEMLIMIT=52428800\nexport FITPROCS_EXEC=GOMAXPROCS=1,GOMEMLIMIT=52428800\n"
	for name, c := range map[string]struct{ variables, want string }{
		"nothing is set":          {"", all},
		"the user's value stays":  {"GOMAXPROCS=7", "export GOMEMLIMIT=52428800\nexport FITPROCS_EXEC=GOMEMLIMIT=52428800\n"},
		"an earlier exec's goes":  {"GOMAXPROCS=7 FITPROCS_EXEC=GOMAXPROCS=7", all},
		"automemlimit is tuned":   {"AUTOMEMLIMIT=0.5", "export GOMAXPROCS=1\nexport FITPROCS_EXEC=GOMAXPROCS=1\n"},
		"observe changes nothing": {"FITPROCS_MODE=observe", ""},
	} {
		t.Run(name, func(t *testing.T) {
			const limits = "GOMAXPROCS= GOMEMLIMIT= FITPROCS_CPU_LIMIT=10m FITPROCS_MEMORY_LIMIT=100Mi FITPROCS_MEMORY_RATIO=0.5 "
			for entry := range strings.FieldsSeq(limits + c.variables) {
				variable, value, _ := strings.Cut(entry, "=")
				t.Setenv(variable, value)
			}
			var got strings.Builder
			if err := PrintEnv(t.Context(), &got, io.Discard); err != nil || got.String() != c.want {
				t.Errorf("got %q, %v; want %q", &got, err, c.want)
			}
		})
	}
}
