package herdtest

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/settings"
)

// Server is the provider on a loopback port, in real time, like an
// httptest.Server. It answers any path, and closes when the test ends.
type Server struct {
	// URL is its base URL, with no slash at the end.
	URL string
	// Provider can be reconfigured, and its timeline restarted, while it runs.
	Provider *server.Server

	start    time.Time
	mu       sync.Mutex
	attempts []Attempt
}

// Attempt is one request that a Server has finished with.
type Attempt struct {
	// At is when it arrived, since the server started.
	At time.Duration
	// Status is 0 if no response was sent.
	Status int
	// Committed marks a write that took effect, and Duplicate one whose content
	// had taken effect before.
	Committed, Duplicate bool
}

// NewServer starts a provider. Its settings are a scenario's provider block, as in
//
//	herdtest.NewServer(t, "faults: [{kind: status, status: 429, first: 2}]")
func NewServer(t testing.TB, yaml string, routes ...server.Route) *Server {
	t.Helper()
	config := fakeprovider.DefaultConfig()
	if yaml != "" {
		if err := settings.Decode("provider", []byte(yaml), &config); err != nil {
			t.Fatalf("herdtest: %v", err)
		}
	}
	s := &Server{start: time.Now()}
	s.Provider = server.New(config, server.Options{Seed: 1, Start: s.start, AnyPath: true, Routes: routes, Observe: s.observe})
	t.Cleanup(s.Provider.Close)
	listener, err := s.Provider.Listen("127.0.0.1:0", server.ListenOptions{})
	if err != nil {
		t.Fatalf("herdtest: %v", err)
	}
	t.Cleanup(func() {
		if err := listener.Close(); err != nil {
			t.Errorf("herdtest: %v", err)
		}
	})
	s.URL = listener.URL()
	return s
}

func (s *Server) observe(o server.Observation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempts = append(s.attempts, Attempt{
		At: o.Received.Sub(s.start), Status: o.Response.Status, Committed: o.Report.Committed, Duplicate: o.Report.Duplicate,
	})
}

// Attempts returns the requests so far, in the order in which they ended.
func (s *Server) Attempts() []Attempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.attempts)
}
