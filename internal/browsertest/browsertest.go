// Package browsertest starts a headless Chromium for the tests of herdlab's pages.
package browsertest

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// Setting is the environment variable that names the browser, if it is not on PATH.
const Setting = "HERDLAB_BROWSER"

// Tab is one tab of a browser that lasts as long as a test. Any error in its
// console fails the test.
type Tab struct {
	// Context is for chromedp's own functions.
	Context context.Context

	t        testing.TB
	mu       sync.Mutex
	errors   []string
	requests []string
}

// Start starts the browser, or fails the test.
func Start(t testing.TB) *Tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(find(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.WSURLReadTimeout(time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium will not start as root with one
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	tab := &Tab{Context: ctx, t: t}
	if err := chromedp.Listen(ctx, tab.note); err != nil {
		t.Fatalf("starting the browser: %v", err)
	}
	t.Cleanup(func() {
		for _, text := range tab.TakeErrors() {
			t.Errorf("error in the browser's console: %s", text)
		}
	})
	return tab
}

func find(t testing.TB) string {
	t.Helper()
	names := []string{"chromium", "chromium-browser", "google-chrome", "chrome"}
	if name := os.Getenv(Setting); name != "" {
		names = []string{name}
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatalf("cannot find %s: install Chromium, or set %s", strings.Join(names, " or "), Setting)
	return ""
}

func (tab *Tab) note(event any) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, "data:") {
			tab.requests = append(tab.requests, e.Request.URL)
		}
	case *runtime.EventExceptionThrown:
		text := e.ExceptionDetails.Text
		if thrown := e.ExceptionDetails.Exception; thrown != nil {
			text += " " + thrown.Description
		}
		tab.errors = append(tab.errors, text)
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			tab.errors = append(tab.errors, e.Entry.Text)
		}
	case *runtime.EventConsoleAPICalled:
		if e.Type == "error" {
			text := "console.error:"
			for _, arg := range e.Args {
				text += " " + string(arg.Value) + arg.Description
			}
			tab.errors = append(tab.errors, text)
		}
	}
}

// TakeErrors returns the console's errors so far, which then do not fail the test.
func (tab *Tab) TakeErrors() []string {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	taken := tab.errors
	tab.errors = nil
	return taken
}

// Requests returns the URL of everything that the tab has asked for.
func (tab *Tab) Requests() []string {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.requests)
}

// Run runs an action and returns its result, or fails the test.
func Run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	result, err := chromedp.Run(tab.Context, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return result
}

// Do runs steps in order, or fails the test.
func (tab *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	Run(tab, chromedp.Steps(steps...))
}

// Look sets the window's size and the colour scheme.
func (tab *Tab) Look(width, height int64, dark bool) {
	tab.t.Helper()
	scheme := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: "light"}
	if dark {
		scheme.Value = "dark"
	}
	if _, err := chromedp.Call(tab.Context, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{scheme}}); err != nil {
		tab.t.Fatal(err)
	}
	tab.Do(chromedp.EmulateViewport(width, height))
}

// OpenFile opens a page from an absolute path, waits until it is drawn, and returns its URL.
func (tab *Tab) OpenFile(path string) string {
	tab.t.Helper()
	address := (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()
	tab.Do(chromedp.Navigate(address))
	tab.Settle()
	return address
}

// Settle waits until the page has drawn what it had to.
func (tab *Tab) Settle() {
	tab.t.Helper()
	Run(tab, chromedp.Evaluate[bool]("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))", chromedp.EvalAwaitPromise))
}
