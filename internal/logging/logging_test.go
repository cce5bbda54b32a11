package logging

import (
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/settings"
)

func TestDefault(t *testing.T) {
	defer log.SetOutput(log.Writer())
	for want, s := range map[string]settings.Settings{
		"INFO fitted quota=1.5\n":            {Log: settings.LogInfo},
		`"msg":"fitted","quota":1.5}` + "\n": {Log: settings.LogInfo, LogJSON: true},
		"":                                   {Log: settings.LogWarn},
	} {
		s := s
		file, err := os.Create(filepath.Join(t.TempDir(), "log"))
		if err != nil {
			t.Fatal(err)
		}
		log.SetOutput(file)
		Default(&s)(slog.LevelInfo, "fitted", []slog.Attr{slog.Float64("quota", 1.5)})
		file.Close()
		got, err := os.ReadFile(file.Name())
		if err != nil || !strings.HasSuffix(string(got), want) || want == "" && len(got) > 0 {
			t.Errorf("got %q, %v; want a line that ends in %q", got, err, want)
		}
	}
}
