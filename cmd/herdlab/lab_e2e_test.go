//go:build e2e

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/herdlab/herdlab/internal/browsertest"
	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/scenarios"
)

// labTab is a browser tab and the lab that it looks at.
type labTab struct {
	*browsertest.Tab
	t       testing.TB
	address string
}

func openLab(t testing.TB) labTab {
	address := startLab(t)
	tab := labTab{browsertest.Start(t), t, address}
	tab.Look(1366, 800, false)
	return tab
}

func labValue[T any](tab labTab, script string) T {
	tab.t.Helper()
	return browsertest.Run(tab.Tab, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func (tab labTab) text(selector string) string {
	tab.t.Helper()
	return labValue[string](tab, fmt.Sprintf("document.querySelector(%q).innerText", selector))
}

func (tab labTab) wantText(selector, want string) {
	tab.t.Helper()
	if got := tab.text(selector); !strings.Contains(got, want) {
		tab.t.Errorf("%s says %q, want %q", selector, got, want)
	}
}

func (tab labTab) await(selector string) {
	tab.t.Helper()
	tab.Do(chromedp.WaitReady(chromedp.CSS(selector)))
}

// press sends keys to an element, as someone with no mouse would.
func (tab labTab) press(selector string, keys ...string) {
	tab.t.Helper()
	tab.Do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(strings.Join(keys, "")))
}

func (tab labTab) play(query string) {
	tab.t.Helper()
	tab.Do(chromedp.Navigate(tab.address + "playground" + query))
	tab.await(labSettled + ", " + labFailed)
}

const (
	labSettled = `[data-stage="settled"]`
	labFailed  = `[data-stage="failed"]`
)

// figures returns the table on the page, by strategy and metric.
func (tab labTab) figures() map[string]map[string]string {
	tab.t.Helper()
	return labValue[map[string]map[string]string](tab, `(() => {
		const [head, ...rows] = [...document.querySelectorAll("#figures tr")].map((row) => [...row.cells].map((cell) => cell.firstChild.textContent));
		return Object.fromEntries(rows.map(([name, ...cells]) => [name, Object.fromEntries(cells.map((text, i) => [head[i + 1], text]))]));
	})()`)
}

func (tab labTab) fitsWidth(page string) {
	tab.t.Helper()
	tab.Settle()
	if over := labValue[int](tab, "document.documentElement.scrollWidth - innerWidth"); over > 0 {
		tab.t.Errorf("%s is %d pixels too wide", page, over)
	}
}

func TestE2ELabLessonByKeyboard(t *testing.T) {
	tab := openLab(t)
	tab.Do(chromedp.Navigate(tab.address + "lessons/waves"))
	tab.press(".choice input", kb.ArrowDown, kb.Tab, kb.Enter)
	tab.await("#chart canvas")
	tab.wantText("#marking", "You predicted")
	tab.wantText("#marking", "Fewer than half")
	lesson := tab.figures()
	tab.wantText("#explanation", "Only "+lesson["backoff"]["success"]+" were answered")

	// From the heading: the play button, the clock, and then each strategy's lanes.
	tab.Do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.End + kb.Tab + kb.Tab + kb.End))
	tab.wantText(".transport", "Play")
	tab.wantText(".story", "backoff, call 396 of seed 1: failed")
	tab.wantText(".story", "waited 4 s: backoff 4 s")

	tab.press("#try", kb.Enter)
	tab.await(labSettled)
	if got := tab.figures()["backoff"]; got["success"] != lesson["backoff"]["success"] || got["retry_peak"] != lesson["backoff"]["retry_peak"] {
		t.Errorf("the playground has %v, and the lesson had %v", got, lesson["backoff"])
	}
	tab.Do(chromedp.Navigate(tab.address))
	tab.await("#picture svg")
	tab.wantText(`[data-lesson="waves"]`, "done")
	for _, request := range tab.Requests() {
		if !strings.HasPrefix(request, tab.address) {
			t.Errorf("the page asked for %s", request)
		}
	}
}

func TestE2ELabEveryPageOnAPhone(t *testing.T) {
	tab := openLab(t)
	tab.Look(360, 740, true)
	tab.Do(chromedp.Navigate(tab.address))
	tab.fitsWidth("the list of lessons")
	lessons := labValue[[]string](tab, `[...document.querySelectorAll(".cards a")].map((a) => a.href)`)
	if len(lessons) < 8 {
		t.Fatalf("the lessons are %v", lessons)
	}
	for _, lesson := range lessons {
		tab.Do(chromedp.Navigate(lesson))
		tab.press("#run", kb.Enter)
		tab.await("#explanation .figure")
		tab.await(".track .sign")
		tab.fitsWidth(lesson)
	}
	tab.play("")
	for view, drawn := range map[string]string{"replay": ".track .sign", "outcomes": ".compact canvas", "answered": "#chart > .plot", "tradeoff": "#chart > .plot"} {
		tab.press(fmt.Sprintf("#views [value=%s]", view), kb.Enter)
		tab.await(drawn)
		tab.fitsWidth(view)
	}
}

func TestE2ELabSlideShareAndDownload(t *testing.T) {
	tab := openLab(t)
	tab.play("")
	const chart = `[...document.querySelectorAll("#chart canvas")].map((canvas) => canvas.toDataURL()).join()`
	before, drawn := tab.figures(), labValue[string](tab, chart)

	// Each move supersedes the run of the one before.
	tab.press("#slider-burst", kb.ArrowRight, kb.ArrowRight, kb.ArrowRight)
	tab.press("#slider-jitter", kb.ArrowLeft)
	tab.press(`#strategies [value="budget"]`, " ")
	tab.await(labSettled)
	after := tab.figures()
	if after["backoff"]["success"] == before["backoff"]["success"] || after["budget"] == nil || labValue[string](tab, chart) == drawn {
		t.Fatalf("the figures went from %v to %v, or the charts stayed", before, after)
	}
	if focused := labValue[string](tab, "document.activeElement.value"); focused != "budget" {
		t.Errorf("the focus has moved to %q", focused)
	}

	shared := browsertest.Run(tab.Tab, chromedp.Location())
	if !strings.Contains(shared, "burst=800&jitter=90") {
		t.Fatalf("the address is %s", shared)
	}
	tab = labTab{browsertest.Start(t), t, tab.address}
	tab.Do(chromedp.Navigate(shared))
	tab.await(labSettled)
	tab.wantText(".slider:has(#slider-burst)", "800")
	if reloaded := tab.figures(); !reflect.DeepEqual(reloaded, after) {
		t.Errorf("another browser has %v, want %v", reloaded, after)
	}

	command := strings.Fields(tab.text("#command"))
	cmd := exec.Command(command[0], append(command[1:], "--format", "json")...)
	cmd.Dir = tab.download(command[2])
	output, err := cmd.Output()
	var summary report.Summary
	if err == nil {
		err = json.Unmarshal(output, &summary)
	}
	if err != nil || len(summary.Strategies) != len(after) {
		t.Fatalf("%v: %v: %s", command, err, output)
	}
	for _, strategy := range summary.Strategies {
		for _, m := range metric.All {
			value := strategy.Metrics[m.Name]
			if got, shown := after[strategy.Name][m.Name]; shown && got != m.Format(value) && (value.Known() || got != "never") {
				t.Errorf("%s of %s is %s on the page, and %s on the command line", m.Name, strategy.Name, got, m.Format(value))
			}
		}
	}
}

// download presses the button, and returns the folder once the file is in it.
func (tab labTab) download(file string) string {
	tab.t.Helper()
	dir := tab.t.TempDir()
	behaviour := cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir}
	if _, err := chromedp.CallBrowser(tab.Context, cdpbrowser.SetDownloadBehavior, behaviour); err != nil {
		tab.t.Fatal(err)
	}
	tab.press("#download", kb.Enter)
	for {
		if info, err := os.Stat(filepath.Join(dir, file)); err == nil && info.Size() > 0 {
			return dir
		}
		tab.Do(chromedp.Sleep(20 * time.Millisecond)) // fails once the browser's time is up
	}
}

func TestE2ELabEditedScenario(t *testing.T) {
	const markup = "<img src=x onerror=alert(1)>"
	tab := openLab(t)
	tab.play("?brust=5")
	tab.wantText("#problem", `did you mean "burst"?`)

	text := fmt.Sprintf("about: %[1]s\nduration: 2s\ntraffic: [{rate: 5/s}]\nstrategies: [{name: %[1]s, layers: [timeout: 1s]}]\n", markup)
	tab.play("?view=replay&yaml=" + url.QueryEscape(text))
	for _, selector := range []string{"#about", "#strategies", ".track", "#figures"} {
		tab.wantText(selector, markup)
	}
	if labValue[int](tab, "document.images.length") != 0 {
		t.Error("a name became markup")
	}

	tab.press("#editor summary", kb.Enter, kb.Tab, "oops", kb.Tab, kb.Enter)
	tab.await(labFailed)
	tab.wantText("#problem", "cenario:")
	if kept := labValue[string](tab, `document.getElementById("yaml").value`); !strings.Contains(kept, "oops") {
		t.Errorf("the edit was lost: %s", kept)
	}
	tab.press("#yaml", strings.Repeat(kb.Backspace, len("oops")), kb.Tab, kb.Enter)
	tab.await(labSettled)
	tab.await("#problem[hidden]")
	if errors := tab.TakeErrors(); len(errors) != 2 {
		t.Errorf("want only the two refusals in the console, got %q", errors)
	}
}

func TestE2ELabRefusesAnotherOrigin(t *testing.T) {
	tab := openLab(t)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><link rel="icon" href="data:,"><form method="post" action="%sapi/playground"><button>Go</button></form>`, tab.address)
	}))
	defer other.Close()
	tab.Do(chromedp.Navigate(other.URL))
	tab.press("button", kb.Enter)
	tab.await("pre")
	tab.wantText("pre", "cross-origin request")
	tab.TakeErrors() // the 403
}

// moveEachSlider moves each slider one stop and back, and returns the milliseconds from
// each move until the frame with its charts has been drawn.
const moveEachSlider = `(async () => {
	const results = document.getElementById("results"), times = [];
	for (const slider of document.querySelectorAll("#sliders input:enabled")) {
		const home = slider.valueAsNumber;
		for (const value of [home < +slider.max ? home + 1 : home - 1, home]) {
			const start = performance.now();
			slider.value = value;
			slider.dispatchEvent(new Event("input"));
			await new Promise((shown) => new MutationObserver((_, self) => shown(self.disconnect())).observe(results, { attributes: true }));
			await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
			times.push(performance.now() - start);
		}
	}
	return times;
})()`

func BenchmarkLabSlider(b *testing.B) {
	address := startLab(b)
	for _, name := range scenarios.Builtins() {
		b.Run(name, func(b *testing.B) {
			tab := labTab{browsertest.Start(b), b, address}
			tab.Look(1366, 800, false)
			tab.play("?scenario=" + name)
			var times []float64
			for b.Loop() {
				times = append(times, labValue[[]float64](tab, moveEachSlider)...)
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2], "median-ms")
			b.ReportMetric(times[len(times)-1], "worst-ms")
		})
	}
}
