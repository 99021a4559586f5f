package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/gorilla/mux"

	"github.com/herdlab/herdlab/fakeprovider"
)

func (s *Server) routes() *mux.Router {
	router := mux.NewRouter().SkipClean(true)
	add := func(path string, success http.Handler) *mux.Route {
		return router.Handle(path, &endpoint{s, fakeprovider.KeyOf(path), success})
	}
	for _, own := range s.opts.Routes {
		if route := add(own.Path, own.Success); own.Method != "" {
			route.Methods(own.Method)
		}
	}
	add(fakeprovider.ValidatePath, nil).Methods(http.MethodGet, http.MethodHead)
	add(fakeprovider.SignupsPath, nil).Methods(http.MethodPost)

	if s.opts.AnyPath {
		router.NotFoundHandler = &endpoint{server: s}
		router.MethodNotAllowedHandler = router.NotFoundHandler
		return router
	}
	stray := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			s.stray(w, status, "This provider serves GET "+fakeprovider.ValidatePath+"?email=… and POST "+fakeprovider.SignupsPath+".")
		}
	}
	router.NotFoundHandler, router.MethodNotAllowedHandler = stray(http.StatusNotFound), stray(http.StatusMethodNotAllowed)
	return router
}

// stray answers a request that the provider never sees.
func (s *Server) stray(w http.ResponseWriter, status int, detail string) {
	s.mu.Lock()
	s.counts.Strays++
	n := s.counts.Strays
	s.mu.Unlock()
	w.Header().Set(RequestIDHeader, "stray-"+strconv.FormatUint(n, 10))
	w.Header()["Content-Type"] = problemType
	w.WriteHeader(status)
	_, _ = w.Write(appendProblem(nil, status, detail))
}

// endpoint handles the attempts on one route.
type endpoint struct {
	server  *Server
	key     uint64 // 0 to count by the request's own path
	success http.Handler
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s := e.server
	body, ok := s.readBody(w, r)
	if !ok {
		return
	}
	x := s.exchanges.Get().(*exchange)
	identified := s.describe(x, r, body, e.key)
	if s.opts.Tag != nil {
		x.tag = s.opts.Tag(r, body)
	}
	if e.success != nil && body != nil {
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	if m, ok := w.(*memoryWriter); ok {
		x.ConnectTimeout = m.connectTimeout
	}
	if !s.arrive(x, identified) {
		abort(w, fakeprovider.ConnRefused)
		return
	}

	switch x.await(r.Context()) {
	case clientLeft:
		if s.leave(x) {
			e.serveUnheard(r)
		}
		abort(w, fakeprovider.ConnReset)
	case headersDue:
		e.dribble(w, r, x)
	case finished:
		e.respond(w, r, x)
		s.recycle(x)
	}
}

func (s *Server) readBody(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	if r.Body == nil || r.Body == http.NoBody {
		return nil, true
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, s.opts.MaxBody))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		s.stray(w, http.StatusRequestEntityTooLarge, "The body is over "+strconv.FormatInt(s.opts.MaxBody, 10)+" bytes.")
	} else if err != nil {
		s.stray(w, http.StatusBadRequest, "The body did not arrive whole.")
	}
	return body, err == nil
}

// respond writes what the core decided. A failed write needs no handling: the
// client has gone, and net/http closes the connection.
func (e *endpoint) respond(w http.ResponseWriter, r *http.Request, x *exchange) {
	res := &x.Response
	answered := res.Answer != fakeprovider.NoAnswer || res.Signup != 0
	if !answered && x.Report.Cause == fakeprovider.Served {
		e.serveUnheard(r)
	}
	switch {
	case x.Report.Abandoned: // by Close
		abort(w, fakeprovider.ConnReset)
	case res.Status == 0:
		abort(w, res.Failure)
	case answered && e.success != nil && res.Failure == fakeprovider.Intact:
		e.server.setHeaders(w.Header(), x)
		e.success.ServeHTTP(w, r)
	case res.Failure == fakeprovider.BodyTruncated:
		// net/http closes the connection when a body falls short of its Content-Length.
		body := e.writeHead(w, r, x)
		_, _ = w.Write(body[:len(body)/2])
	default:
		_, _ = w.Write(e.writeHead(w, r, x))
	}
}

// writeHead writes the status and the headers, and returns the body that they announce.
func (e *endpoint) writeHead(w http.ResponseWriter, r *http.Request, x *exchange) []byte {
	h, res := w.Header(), &x.Response
	e.server.setHeaders(h, x)
	status := res.Status
	switch {
	case res.Answer == fakeprovider.NoAnswer && res.Signup == 0:
		h["Content-Type"] = problemType
		x.scratch = appendProblem(x.scratch[:0], status, details[x.Report.Cause])
	case e.success == nil:
		h["Content-Type"] = jsonType
		x.scratch = appendSuccess(x.scratch[:0], x)
	default:
		own := &memoryWriter{header: h}
		e.success.ServeHTTP(own, r)
		status, x.scratch = own.statusCode(), own.body
	}
	if res.Failure != fakeprovider.Intact || res.Dribble > 0 {
		h.Set("Content-Length", strconv.Itoa(len(x.scratch)))
	}
	w.WriteHeader(status)
	return x.scratch
}

// serveUnheard runs the route's own handler for an attempt whose response is lost.
func (e *endpoint) serveUnheard(r *http.Request) {
	if e.success == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), time.Minute)
	defer cancel()
	e.success.ServeHTTP(&memoryWriter{header: http.Header{}, discard: true}, r.WithContext(ctx))
}

// abort ends an exchange with no response: on a socket, with a TCP reset.
func abort(w http.ResponseWriter, failure fakeprovider.Failure) {
	if m, ok := w.(*memoryWriter); ok {
		m.failure = failure
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler) // HTTP/2: net/http resets the stream
	}
	conn = underTLS(conn)
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

func underTLS(conn net.Conn) net.Conn {
	if tls, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return tls.NetConn()
	}
	return conn
}
