package main

import (
	"cmp"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/lenscol/lenscol/internal/doors/terminal"
)

// progress draws a bar for each stage of a command, if standard error is a terminal.
type progress struct {
	bytes bool
	stage string
	bar   *progressbar.ProgressBar
}

// show takes a total of 0 as unknown.
func (p *progress) show(stage string, done, total int64) {
	total = cmp.Or(total, -1)
	if stage != p.stage {
		p.clear()
		p.stage, p.bar = stage, progressbar.NewOptions64(total,
			progressbar.OptionSetDescription(stage),
			progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetVisibility(terminal.Is(os.Stderr)),
			progressbar.OptionShowBytes(p.bytes),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionClearOnFinish())
	}
	if total > 0 && total != p.bar.GetMax64() {
		p.bar.ChangeMax64(total)
	}
	_ = p.bar.Set64(done) // a bar that cannot be drawn stops no work
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}

// meter shows how many bytes were written to it.
type meter struct {
	bar   *progress
	stage string
	bytes int64
}

func (m *meter) Write(p []byte) (int, error) {
	m.bytes += int64(len(p))
	m.bar.show(m.stage, m.bytes, 0)
	return len(p), nil
}
