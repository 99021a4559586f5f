package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/herdlab/herdlab/internal/render"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// terminalOptions turns colour on only for a terminal, and only without NO_COLOR.
func terminalOptions(w io.Writer) render.Options {
	if !isTerminal(w) {
		return render.Options{}
	}
	width, _, _ := term.GetSize(int(w.(*os.File).Fd())) // 0 if unknown
	return render.Options{Colour: os.Getenv("NO_COLOR") == "", Width: width}
}

// progress shows on standard error how far work has come: as a bar in a
// terminal, and as a line now and then in a log. Quick work shows nothing.
type progress struct {
	out   io.Writer
	label string
	bar   *progressbar.ProgressBar
	next  time.Time // when it is next shown
}

func newProgress(cmd *cobra.Command, label string) *progress {
	p := &progress{out: cmd.ErrOrStderr(), label: fmt.Sprintf("%.60s", render.Plain(label)), next: time.Now().Add(300 * time.Millisecond)}
	if !isTerminal(p.out) {
		p.next = p.next.Add(3 * time.Second)
	}
	return p
}

// set notes that done parts of total are finished. Calls must not overlap.
func (p *progress) set(done, total int) {
	now := time.Now()
	if now.Before(p.next) || total <= 0 {
		return
	}
	if !isTerminal(p.out) {
		p.next = now.Add(5 * time.Second)
		fmt.Fprintf(p.out, "%s: %d%%\n", p.label, 100*done/total)
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(1000, progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(p.label),
			progressbar.OptionSetWidth(30), progressbar.OptionSetPredictTime(false), progressbar.OptionClearOnFinish())
	}
	p.next = now.Add(100 * time.Millisecond)
	_ = p.bar.Set(min(1000*done/total, 999))
}

func (p *progress) finish() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}
