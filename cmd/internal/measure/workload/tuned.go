package workload

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"os"
	"strings"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/automaxprocs/maxprocs"
	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// RunTuned runs p under the library or the drop-in, if the environment asks for one.
func (p Program) RunTuned(ctx context.Context, stdout, stderr io.Writer) error {
	// The command always links the drop-in. Unless the drop-in is really used, the
	// library must not take it for another library that sets GOMAXPROCS.
	mark.DropInIsLinked = os.Getenv(AutomaxprocsVariable) == "1"
	if mark.DropInIsLinked {
		if _, err := maxprocs.Set(maxprocs.Logger(log.Printf)); err != nil {
			return err
		}
	}
	if isSet("FITPROCS_MODE") || isSet(settings.HeapBudgetVariable) {
		tuner, err := fitprocs.Start(fitprocs.Config{Logger: slog.Default()})
		if tuner != nil {
			defer tuner.Stop()
		}
		if _, bad := errors.AsType[*fitprocs.SettingError](err); bad {
			return cli.WithStatus(cli.ExitUsage, err)
		}
		if err != nil {
			return err
		}
	}
	return p(ctx, stdout, stderr)
}

func isSet(variable string) bool { return strings.TrimSpace(os.Getenv(variable)) != "" }
