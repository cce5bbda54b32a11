package cli

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// Bar shows a step's progress if w is a terminal, and erases it when closed. A total of -1
// is unknown.
func Bar(w io.Writer, step string, total int) *progressbar.ProgressBar {
	if !SupportsEscapes(w) {
		w = io.Discard
	}
	return progressbar.NewOptions(total, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(step),
		progressbar.OptionSetWidth(20), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
}
