package live

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/realtime"
	"github.com/herdlab/herdlab/internal/sockets"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/scenarios"
)

const (
	// warmFor bounds the dialling ahead, as the provider may take no connections.
	warmFor = 10 * time.Second
	// settleFor is how long requests that were on their way at the end may take to arrive.
	settleFor = time.Second
	// distant is a start that no run reaches, for a provider that awaits its real one.
	distant = 10 * 365 * 24 * time.Hour
)

// wire is one trial's way to its provider.
type wire struct {
	base     http.RoundTripper
	target   func(*Call, *vegeta.Target)
	pool     *Pool // nil in memory
	server   *server.Server
	listener *server.Listener // nil in memory too
	// lossy says that the provider's port closes, and with it requests on their way.
	lossy bool
}

// connect makes a provider and opens connections to it.
func connect(ctx context.Context, s *scenarios.Scenario, options *Options, provider server.Options, connections int) (*wire, error) {
	provider.Start = time.Now().Add(distant)
	if options.InMemory {
		w := &wire{target: ProviderTarget("http://provider.test")}
		w.server, w.base = realtime.InMemory(s.Provider, provider)
		return w, nil
	}

	w := &wire{server: server.New(s.Provider, provider)}
	var err error
	if w.listener, err = w.server.Listen("127.0.0.1:0", server.ListenOptions{ReadTimeout: distant, IdleTimeout: distant, MaxConns: 2 * realtime.MaxInProgress}); err != nil {
		w.server.Close()
		return nil, fmt.Errorf("starting a provider: %w", err)
	}
	has := func(mode fakeprovider.Mode) bool {
		return slices.ContainsFunc(s.Provider.Faults, func(f fakeprovider.Fault) bool { return f.Mode == mode })
	}
	pool := options.Pool
	w.lossy = has(fakeprovider.Refused) || has(fakeprovider.Unreachable)
	pool.AlwaysProbe = pool.AlwaysProbe || w.lossy
	if has(fakeprovider.Unreachable) {
		pool.Dials = realtime.MaxInProgress // dials are meant to hang, and must not queue behind each other
	}
	w.pool, w.target = NewPool(pool), ProviderTarget(w.listener.URL())
	w.warm(ctx, &url.URL{Scheme: "http", Host: w.listener.Addr()}, connections)
	return w, nil
}

func (w *wire) warm(ctx context.Context, u *url.URL, connections int) {
	ctx, cancel := context.WithTimeout(ctx, warmFor)
	defer cancel()
	w.base = w.pool
	// The run will show a provider that is down, and Problems a shortage of our own.
	_ = w.pool.Warm(ctx, u, connections)
}

// close stops the provider, and returns what went wrong on the harness's side.
func (w *wire) close(interrupted bool) (problems []string) {
	if w.pool == nil {
		w.server.Close()
		return nil
	}
	defer w.pool.Close()
	problems = w.pool.Problems()
	var mismatch string
	if !interrupted {
		mismatch = w.reconcile()
	}
	if err := w.listener.Close(); err != nil {
		problems = append(problems, cmp.Or(sockets.Shortage(err), err.Error()))
	} else if mismatch != "" {
		problems = append(problems, mismatch)
	}
	return problems
}

// reconcile checks that the provider saw each request that was written, and no other.
func (w *wire) reconcile() string {
	for limit := time.Now().Add(settleFor); ; time.Sleep(time.Millisecond) {
		seen := int64(w.server.Counts().Attempts)
		sent := w.pool.Counts()
		switch {
		case seen == sent.Written, w.lossy && seen >= sent.Answered && seen < sent.Written:
			return ""
		case time.Now().After(limit):
			return fmt.Sprintf("the counts do not agree: the client wrote %d requests, and the provider saw %d", sent.Written, seen)
		}
	}
}
