//go:build e2e

package report_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/herdlab/herdlab/internal/baseline"
	"github.com/herdlab/herdlab/internal/browsertest"
	"github.com/herdlab/herdlab/internal/runtest"
	"github.com/herdlab/herdlab/internal/store"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
)

func open(t *testing.T, tab *browsertest.Tab, run *results.Run) {
	t.Helper()
	dir := t.TempDir()
	if err := report.Summarise(run).Save(dir, false); err != nil {
		t.Fatal(err)
	}
	before := len(tab.Requests())
	address := tab.OpenFile(filepath.Join(dir, store.PageFile))
	if requests := tab.Requests()[before:]; !slices.Equal(requests, []string{address}) {
		t.Errorf("the page asked for %v", requests)
	}
}

// retryPixels counts the pixels of each load panel that have the colour of retries.
const retryPixels = `[...document.querySelectorAll("[data-chart=load] canvas")].map((canvas) => {
	const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height / 2);
	let count = 0;
	for (let i = 0; i < data.length; i += 4) {
		count += data[i + 3] === 255 && (data[i] << 16 | data[i + 1] << 8 | data[i + 2]) === parseInt(herdlab.colour("retry").slice(1), 16);
	}
	return count;
})`

func TestE2ETheWavesShowInLightDarkAndOnAPhone(t *testing.T) {
	tab := browsertest.Start(t)
	open(t, tab, simulate("thundering-herd", 5))
	for _, look := range []struct {
		width int64
		dark  bool
	}{{1200, false}, {1200, true}, {375, false}} {
		tab.Look(look.width, 900, look.dark)
		tab.Settle()
		tab.Settle()
		// In the upper half of its panel, backoff has waves and backoff+jitter nothing.
		if pixels := browsertest.Run(tab, chromedp.Evaluate[[]int](retryPixels)); len(pixels) != 5 || pixels[2] < 15 || pixels[3] != 0 {
			t.Errorf("%+v: pixels of retries: %v", look, pixels)
		}
		if width := browsertest.Run(tab, chromedp.Evaluate[int64]("document.documentElement.scrollWidth")); width > look.width {
			t.Errorf("%+v: the page is %d wide", look, width)
		}
	}
}

func TestE2EThePanelsShareTheirCursorZoomAndHeight(t *testing.T) {
	tab := browsertest.Start(t)
	tab.Look(1200, 1400, false)
	open(t, tab, simulate("thundering-herd", 2))
	box := browsertest.Run(tab, chromedp.Evaluate[struct{ X, Y, Width float64 }](`document.querySelector(".u-over").getBoundingClientRect().toJSON()`))
	timeAtMiddle := func() string {
		tab.Do(chromedp.MouseEvent("mouseMoved", box.X+box.Width*0.51, box.Y+20))
		tab.Settle()
		readout := browsertest.Run(tab, chromedp.Evaluate[string](`document.querySelectorAll(".readout")[2].textContent`))
		at, _, _ := strings.Cut(readout, ":")
		return at
	}
	if at := timeAtMiddle(); at != "8.1s" {
		t.Errorf("the middle of 16 s reads %q", at)
	}
	tab.Do(chromedp.DragAndDropXY(box.X+box.Width/4, box.Y+20, box.X+box.Width/2, box.Y+20, 4))
	if at := timeAtMiddle(); at != "6s" {
		t.Errorf("after zooming to 4–8 s, the middle reads %q", at)
	}
	before := browsertest.Run(tab, chromedp.Evaluate[[]int](retryPixels))
	tab.Do(chromedp.Click(".switch button:last-child"))
	tab.Settle()
	if after := browsertest.Run(tab, chromedp.Evaluate[[]int](retryPixels)); after[2] <= before[2] || timeAtMiddle() != "6s" {
		t.Errorf("a lower axis should keep the zoom and make the wave taller: %v, then %v", before, after)
	}
}

func TestE2EOddRunsDrawWithoutErrors(t *testing.T) {
	tab := browsertest.Start(t)
	tab.Look(375, 900, false)
	runs := runtest.Odd()
	runs["a day"] = dayLong("5/min")
	runs["before and after"] = simulate("thundering-herd", 2, "client.attempts=2")
	runs["before and after"].Baseline = baseline.New(simulate("thundering-herd", 2))
	for name, run := range runs {
		open(t, tab, run)
		for problem, selector := range map[string]string{"a chart was not drawn": "[data-chart]:not(:has(canvas))", "a name became markup": "img"} {
			if browsertest.Run(tab, chromedp.Evaluate[bool](`!!document.querySelector("`+selector+`")`)) {
				t.Errorf("%s: %s", name, problem)
			}
		}
		if width := browsertest.Run(tab, chromedp.Evaluate[int]("document.documentElement.scrollWidth")); width > 375 {
			t.Errorf("%s: the page is %d wide", name, width)
		}
		if errors := tab.TakeErrors(); len(errors) > 0 {
			t.Errorf("%s: %v", name, errors)
		}
	}
}

func TestE2ETheGitHubWorkflowPassesActionlint(t *testing.T) {
	if out, err := exec.Command("actionlint", "../docs/examples/ci/github.yml").CombinedOutput(); err != nil {
		t.Fatalf("actionlint: %v\n%s", err, out)
	}
}
