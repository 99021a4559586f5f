// Package admin is the HTTP API that changes a running provider, and its client.
package admin

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/mux"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/connlimit"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/service"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/internal/sockets"
)

// TokenVariable is the environment variable from which commands take the token.
const TokenVariable = "HERDLAB_ADMIN_TOKEN" //nolint:gosec // a variable's name

// Options adjusts the admin API.
type Options struct {
	// Token, if set, must come as a bearer token with every request but that
	// for /healthz. Listen requires one anywhere but on loopback.
	Token string
	// Metrics, if set, is served at /metrics.
	Metrics http.Handler
}

// ErrPortInUse is wrapped by Listen's error when another program has the port.
var ErrPortInUse = errors.New("another program is using that port")

// Listener serves the admin API on a port of its own, which no outage touches.
type Listener struct {
	socket net.Listener
	http   *http.Server
}

// Listen serves c's admin API on addr until Close.
func Listen(addr string, c *service.Control, opts Options) (*Listener, error) {
	wanted, err := net.ResolveTCPAddr("tcp", service.Address(addr))
	if err != nil {
		return nil, fmt.Errorf("the admin API cannot listen on %s: %w", addr, err)
	}
	if !wanted.IP.IsLoopback() && opts.Token == "" {
		return nil, fmt.Errorf("the admin API needs a token to listen on %s, which is not loopback; put one in %s", addr, TokenVariable)
	}
	socket, err := net.ListenTCP("tcp", wanted)
	if sockets.InUse(err) {
		err = ErrPortInUse
	}
	if err != nil {
		return nil, fmt.Errorf("the admin API cannot listen on %s: %w", wanted, err)
	}
	l := &Listener{socket: socket, http: &http.Server{
		Handler:        Handler(c, opts),
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   30 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 16 << 10,
		ErrorLog:       log.New(io.Discard, "", 0),
	}}
	limited := connlimit.Listener(socket, l.http, 64)
	go func() { _ = l.http.Serve(limited) }() // until Close
	return l, nil
}

// URL returns the base URL, with no slash at the end.
func (l *Listener) URL() string { return "http://" + l.socket.Addr().String() }

// Close closes the port and every connection.
func (l *Listener) Close() {
	_ = l.socket.Close()
	_ = l.http.Close()
}

// Handler returns c's admin API. Each change answers with the new Status.
func Handler(c *service.Control, opts Options) http.Handler {
	router := mux.NewRouter()
	handle := func(method, path string, do func(r *http.Request, body []byte) error) {
		router.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, settings.MaxFileSize))
			if err == nil {
				err = do(r, body)
			}
			switch {
			case errors.Is(err, service.ErrNoFault):
				refuse(w, http.StatusNotFound, err.Error())
			case err != nil:
				refuse(w, http.StatusBadRequest, err.Error())
			default:
				reply(w, http.StatusOK, c.Status())
			}
		}).Methods(method)
	}
	handle(http.MethodGet, "/v1/status", func(*http.Request, []byte) error { return nil })
	handle(http.MethodPost, "/v1/faults", func(_ *http.Request, body []byte) error {
		var fault fakeprovider.Fault
		if err := settings.Value(string(body), &fault); err != nil {
			return err
		}
		return c.StartFault(fault)
	})
	end := func(r *http.Request, _ []byte) error { return c.EndFaults(mux.Vars(r)["name"]) }
	handle(http.MethodDelete, "/v1/faults", end)
	handle(http.MethodDelete, "/v1/faults/{name:.+}", end)
	handle(http.MethodPatch, "/v1/provider", func(_ *http.Request, body []byte) error {
		var changes []string
		if err := json.Unmarshal(body, &changes); err != nil || len(changes) == 0 {
			return errors.New(`expected a JSON list of changes, such as ["latency=50ms", "limits.0.rate=100/s"]`)
		}
		return c.Set(changes...)
	})
	handle(http.MethodPost, "/v1/restart", func(*http.Request, []byte) error {
		c.Restart()
		return nil
	})
	router.HandleFunc(healthPath, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]string{"status": "ok"})
	}).Methods(http.MethodGet, http.MethodHead)
	if opts.Metrics != nil {
		router.Handle("/metrics", opts.Metrics).Methods(http.MethodGet)
	}
	noRoute := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			refuse(w, status, "herdlab's admin API has GET /healthz, /metrics and /v1/status, POST and DELETE /v1/faults, PATCH /v1/provider and POST /v1/restart")
		}
	}
	router.NotFoundHandler, router.MethodNotAllowedHandler = noRoute(http.StatusNotFound), noRoute(http.StatusMethodNotAllowed)
	return protect(router, opts.Token)
}

const healthPath = "/healthz"

// protect keeps out web pages, and whoever lacks the token. A browser sends
// Origin with any request of a page that could change something. A page whose
// own name has been pointed at loopback gives that name as the Host.
func protect(next http.Handler, token string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		site := r.Header.Get("Sec-Fetch-Site")
		switch {
		case r.Header["Origin"] != nil || site != "" && site != "none":
			refuse(w, http.StatusForbidden, "the admin API takes no requests from web pages")
		case token == "" && !guard.IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			refuse(w, http.StatusForbidden, "without a token the admin API answers only to a loopback name, such as 127.0.0.1")
		case token != "" && r.URL.Path != healthPath && !hasToken(r, token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "the admin token is missing or wrong; herdlab admin reads it from "+TokenVariable)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func hasToken(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1
}

// problem is the body of an error response.
type problem struct {
	Error string `json:"error"`
}

func refuse(w http.ResponseWriter, status int, message string) { reply(w, status, problem{message}) }

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
