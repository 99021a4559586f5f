package rehearse

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/process"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/scenarios/live"
	"github.com/herdlab/herdlab/scenarios/serve"
)

// grace is how long an app has to stop when asked.
const grace = 3 * time.Second

var errExited = errors.New("the app exited")

// started is an app that herdlab runs. A nil one stands for an app that it does not.
type started struct{ group *process.Group }

// start runs the turn's command, if it has one.
func (r *rehearsal) start(ctx context.Context, t *turn, provider *serve.Provider) (*started, error) {
	command := r.Apps[t.index].Command
	if len(command) == 0 {
		if t.serial > 0 {
			r.waiting(t, "resting")
			sleep(ctx, r.options.Rest)
		}
		return nil, nil
	}
	// A port that was free when the plan was made may since have gone to a connection.
	var err error
	if t.requests, err = r.place(r.Apps[t.index]); err != nil {
		return nil, err
	}
	r.run.Strategies[t.index].About = about(t.requests)
	host := t.requests.hosts[0]
	if host.Loopback && knock(ctx, host) == nil {
		return nil, fmt.Errorf("another program is using %s, and would get the app's calls; stop it, or write {port} in the URL for a free port", host.Addr())
	}
	_, port, _ := net.SplitHostPort(host.Addr())
	fill := strings.NewReplacer("{url}", provider.URL(), portPlaceholder, port, "{name}", t.name, "{ca}", provider.CertFile())
	cmd := exec.Command(command[0])
	for _, arg := range command[1:] {
		cmd.Args = append(cmd.Args, fill.Replace(arg))
	}
	cmd.Env = append(process.Environment(provider.URL()), "PORT="+port, "HERDLAB_TARGET="+t.name)
	for _, variable := range r.Env {
		cmd.Env = append(cmd.Env, fill.Replace(variable))
	}
	group, err := process.Start(cmd, process.Options{Stdout: true, Copy: r.Output})
	if err != nil {
		return nil, fmt.Errorf("cannot start the app: %w", err)
	}
	return &started{group}, nil
}

// onExit stops the trial if the app exits before ctx ends.
func (s *started) onExit(ctx context.Context, stop context.CancelCauseFunc) {
	if s == nil {
		return
	}
	go func() {
		select {
		case <-s.group.Exited():
			stop(stopped{errExited})
		case <-ctx.Done():
		}
	}()
}

// end stops the app. It returns its last output, ready to follow a message, and
// how it ended if it did so by itself.
func (s *started) end() (output string, death error) {
	if s == nil {
		return "", nil
	}
	var died bool
	select {
	case <-s.group.Exited():
		died = true
	default:
	}
	state, tail := s.group.End(grace)
	if died {
		death = fmt.Errorf("%w (%v)", errExited, state)
	}
	if tail = strings.TrimSpace(tail); tail != "" {
		lines := strings.Split(tail, "\n")
		output = ". Its last output:"
		for _, line := range lines[max(len(lines)-30, 0):] {
			output += "\n  " + render.Plain(guard.Text(strings.TrimRight(line, "\r")))
		}
	}
	return output, death
}

func knock(ctx context.Context, host *guard.Target) error {
	conn, err := host.DialContext(ctx, "tcp", host.Addr())
	if err == nil {
		conn.Close()
	}
	return err
}

// awaitReady waits for an app, which may itself be waiting for its provider.
func (r *rehearsal) awaitReady(ctx context.Context, t *turn, ours bool) error {
	ctx, cancel := context.WithTimeout(ctx, r.ReadyWithin)
	defer cancel()
	host := t.requests.hosts[0]
	pause := 50 * time.Millisecond
	if !host.Loopback {
		pause = time.Second
	}
	var last error
	for {
		r.waiting(t, "waiting for "+host.Addr())
		err := r.ask(ctx, t, host)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !sleep(ctx, pause) {
			break
		}
	}
	hint := "is it running?"
	if ours {
		hint = "does it listen on the port in $PORT?"
	}
	return fmt.Errorf("the app was not ready after %s (%s); %s", render.Duration(r.ReadyWithin), guard.Error(last), hint)
}

func (r *rehearsal) ask(ctx context.Context, t *turn, host *guard.Target) error {
	if r.Ready == "" {
		return knock(ctx, host)
	}
	origin := url.URL{Scheme: host.URL.Scheme, Host: host.URL.Host}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, origin.String()+"/"+strings.TrimPrefix(r.Ready, "/"), nil)
	if err != nil {
		return err
	}
	pool := live.NewPool(live.PoolOptions{Dial: t.requests.dial, TLS: r.options.TLS})
	defer pool.Close()
	resp, err := pool.RoundTrip(req)
	if err != nil {
		return err
	}
	if resp.Body.Close(); resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", resp.StatusCode)
	}
	return nil
}
