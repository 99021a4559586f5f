package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/monitor"
	"github.com/herdlab/herdlab/internal/render"
)

// liveView shows a trial as it runs: redrawn in place in a terminal, and as a line
// now and then in a log.
type liveView struct {
	out      io.Writer
	terminal bool
	drawn    int       // lines on the screen
	next     time.Time // of the next line in a log
}

func newLiveView(out io.Writer) *liveView {
	return &liveView{out: out, terminal: isTerminal(out), next: time.Now().Add(5 * time.Second)}
}

// say prints a line that is not redrawn.
func (v *liveView) say(format string, args ...any) {
	v.clear()
	fmt.Fprintln(v.out, render.Plain(fmt.Sprintf(format, args...)))
}

func (v *liveView) clear() { v.draw(nil) }

// draw turns off wrapping, so that a narrow terminal cannot upset the count of lines.
func (v *liveView) draw(lines []string) {
	var text strings.Builder
	if v.drawn > 0 {
		fmt.Fprintf(&text, "\x1b[%dA\r\x1b[J", v.drawn)
	}
	v.drawn = len(lines)
	if v.drawn > 0 {
		text.WriteString("\x1b[?7l" + strings.Join(lines, "\n") + "\x1b[?7h\n")
	}
	fmt.Fprint(v.out, text.String())
}

func (v *liveView) show(s monitor.Status) {
	title := render.Plain(s.Name)
	if s.Trials > 1 {
		title += fmt.Sprintf(" (%d of %d)", s.Trial, s.Trials)
	}
	clock := fmt.Sprintf("%s of %s", render.Duration(s.At.Truncate(time.Second)), render.Duration(s.Duration))
	if s.At >= s.Duration {
		clock = "waiting for the last calls"
	}
	if len(s.On) > 0 {
		clock += " [" + render.Plain(strings.Join(s.On, ", ")) + "]"
	}
	switch due := time.Now().After(v.next); {
	case v.terminal && s.Waiting != "":
		v.draw([]string{title + ": " + s.Waiting})
	case v.terminal:
		v.draw(append([]string{title + ": " + clock}, v.rows(&s)...))
	case due && s.Waiting != "":
		v.next = time.Now().Add(5 * time.Second)
		v.say("%s: %s", title, s.Waiting)
	case due:
		v.next = time.Now().Add(5 * time.Second)
		v.say("%s: %s, %s, %s, success %s", title, clock,
			render.Plural(s.Total.Calls, "call"), render.Plural(s.Total.Attempts, "attempt"), successText(&s.Total))
	}
}

// rows draws calls and attempts to one scale, so that amplification shows.
func (v *liveView) rows(s *monitor.Status) []string {
	const figures = 42 // columns
	width := max(cmp.Or(terminalOptions(v.out).Width, 80)-figures, 0)
	var calls, attempts, throttled, ok []float64
	var last monitor.Counts
	for _, last = range s.Seconds[max(len(s.Seconds)-width, 0):] {
		share, _ := last.Success()
		calls = append(calls, float64(last.Calls))
		attempts = append(attempts, float64(last.Attempts))
		throttled = append(throttled, float64(last.Throttled))
		ok = append(ok, share)
	}
	top := slices.Max(slices.Concat(calls, attempts, []float64{1}))
	row := func(name, total, now string, series []float64, top float64) string {
		return fmt.Sprintf("  %-9s %12s %12s   %s", name, total, now, render.Sparkline(series, top))
	}
	count := func(name string, total, now int64, series []float64) string {
		return row(name, render.Count(total), render.Count(now)+"/s", series, top)
	}
	return []string{
		row("", "so far", "last second", nil, 0),
		count("calls", s.Total.Calls, last.Calls, calls),
		count("attempts", s.Total.Attempts, last.Attempts, attempts),
		count("429s", s.Total.Throttled, last.Throttled, throttled),
		row("success", successText(&s.Total), successText(&last), ok, 1),
	}
}

func successText(s *monitor.Counts) string {
	if share, known := s.Success(); known {
		return render.Percent(share)
	}
	return "-"
}
