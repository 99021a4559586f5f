// Package lab serves lessons and a playground to a browser on the same machine.
// Every figure on its pages comes from the simulator, and its charts are those
// of the HTML report.
package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/gorilla/mux"

	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/scenarios"
)

// maxRequest is the most bytes in a request's body: a scenario of hundreds of lines.
const maxRequest = 64 << 10

// lab holds what requests choose from. Nothing in it changes once it is made.
type lab struct {
	groups  []scenarioGroup
	lessons []*lesson
	runner  *runner
}

// scenarioGroup is a group of the playground's scenarios.
type scenarioGroup struct {
	Title     string
	Scenarios []*scenarios.Scenario
}

// Load returns the lab's handler, which is safe for concurrent use. The playground
// offers the scenarios in the given files first, and then the built-in ones. The handler
// reads no other files, and answers only requests that are addressed to loopback.
func Load(files ...string) (http.Handler, error) {
	var own []*scenarios.Scenario
	for _, file := range files {
		s, err := scenarios.Load(file)
		if err != nil {
			return nil, err
		}
		for _, stream := range s.Traffic {
			if stream.Replay == nil {
				continue
			}
			// A downloaded scenario must find its traffic from any folder.
			if stream.Replay.File, err = filepath.Abs(stream.Replay.File); err != nil {
				return nil, err
			}
		}
		own = append(own, s)
	}
	l, err := newLab(own)
	if err != nil {
		return nil, err
	}
	return refuseOtherSites(l.routes()), nil
}

func newLab(own []*scenarios.Scenario) (*lab, error) {
	lessons, err := readLessons()
	if err != nil {
		return nil, err
	}
	var builtin, fromLessons []*scenarios.Scenario
	for _, name := range scenarios.Builtins() {
		s, err := scenarios.Builtin(name)
		if err != nil {
			return nil, err
		}
		builtin = append(builtin, s)
	}
	for _, lesson := range lessons {
		fromLessons = append(fromLessons, lesson.scenarios...)
	}
	l := &lab{groups: []scenarioGroup{{"Yours", nil}, {"Built in", builtin}, {"From the lessons", fromLessons}}, lessons: lessons, runner: newRunner()}
	for _, s := range own {
		// A file that began as a built-in scenario often still has its name.
		renamed := *s
		for n := 2; slices.Contains(l.names(), renamed.Name); n++ {
			renamed.Name = fmt.Sprintf("%s-%d", s.Name, n)
		}
		l.groups[0].Scenarios = append(l.groups[0].Scenarios, &renamed)
	}
	return l, nil
}

func (l *lab) scenarios() []*scenarios.Scenario {
	var all []*scenarios.Scenario
	for _, group := range l.groups {
		all = append(all, group.Scenarios...)
	}
	return all
}

func (l *lab) names() []string {
	var names []string
	for _, s := range l.scenarios() {
		names = append(names, s.Name)
	}
	return names
}

func (l *lab) routes() http.Handler {
	r := mux.NewRouter()
	pages := r.Methods(http.MethodGet, http.MethodHead).Subrouter()
	pages.HandleFunc("/", l.fixedPage(http.StatusOK, "home", "Lessons"))
	pages.HandleFunc("/playground", l.fixedPage(http.StatusOK, "playground", "Playground"))
	pages.HandleFunc("/lessons/{name}", l.lessonPage)
	pages.HandleFunc("/shared/{file}", serveShared)
	pages.Handle("/web/{file}", http.FileServerFS(webFiles))
	// Our pages name their own icon. A browser asks for this one when it shows any other answer.
	pages.HandleFunc("/favicon.ico", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	// Only POST starts a run, so that the check of the origin covers every run.
	r.Handle("/api/playground", api(l.runPlayground)).Methods(http.MethodPost)
	r.Handle("/api/lessons/{name}", api(l.runLesson)).Methods(http.MethodPost)
	r.NotFoundHandler = http.HandlerFunc(l.missingPage)
	return r
}

// refuseOtherSites keeps the pages of other sites from posting to the lab, framing it or
// controlling a window that shows it. A name of theirs that resolves to loopback is refused.
func refuseOtherSites(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !guard.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "the lab answers only as localhost or at a loopback address", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'")
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		next.ServeHTTP(w, r)
	})
}

// statusError is an error with an HTTP status of its own. Any other is a bad request.
type statusError struct {
	status int
	error
}

func statusErrorf(status int, format string, args ...any) error {
	return statusError{status, fmt.Errorf(format, args...)}
}

// api answers with JSON, or with an error as one line of plain text.
func api(answer func(*http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxRequest)
		// Reading the body to its end also lets the server notice a browser that hangs up.
		err := r.ParseForm()
		if _, large := errors.AsType[*http.MaxBytesError](err); large {
			err = statusErrorf(http.StatusRequestEntityTooLarge, "the request is over the lab's limit of %d KB; run so long a scenario with herdlab sim", maxRequest>>10)
		}
		var value any
		if err == nil {
			value, err = answer(r)
		}
		if err != nil {
			status := http.StatusBadRequest
			if withStatus, ok := errors.AsType[statusError](err); ok {
				status = withStatus.status
			}
			http.Error(w, err.Error(), status)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // fails only if the browser has gone
	})
}
