package differential

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// maxBuffer is far below the default, which keeps the many large bodies quick.
const maxBuffer = 16 << 10

// large is more than the transport holds in memory, or reads at once.
var large = bytes.Repeat([]byte("0123456789abcdef"), 5*maxBuffer/16)

// zipped holds the compressed bodies, which are costly to make under the race detector.
var zipped = map[string][]byte{"small": compress(large[:100]), "large": compress(large)}

func compress(content []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(content)
	w.Close()
	return out.Bytes()
}

// digest reads a body, and returns its start, its length and its checksum.
func digest(body io.Reader) (string, error) {
	start, err := io.ReadAll(io.LimitReader(body, 600))
	if err != nil {
		return "", err
	}
	sum := crc32.NewIEEE()
	buffer := buffers.Get()
	defer buffers.Put(buffer)
	rest, err := io.CopyBuffer(sum, body, buffer)
	return fmt.Sprintf("%q and %d more, sum %x", start, rest, sum.Sum32()), err
}

// bufferPool saves large allocations, which are most of the race detector's work.
type bufferPool struct{ pool sync.Pool }

var buffers = &bufferPool{sync.Pool{New: func() any { return new([8 << 10]byte) }}}

func (p *bufferPool) Get() []byte  { return p.pool.Get().(*[8 << 10]byte)[:] }
func (p *bufferPool) Put(b []byte) { p.pool.Put((*[8 << 10]byte)(b)) }

// describe says what reached the server, but for the headers that differ by design.
func describe(r *http.Request) string {
	body, err := digest(r.Body)
	header := r.Header.Clone()
	header.Del("Idempotency-Key")
	header.Del("Traceparent")
	header.Set("Referer", strings.ReplaceAll(header.Get("Referer"), r.Host, "HOST"))
	return fmt.Sprintf("%s %s %s tls=%t length=%d %v body=%s %v header=%v trailer=%v", r.Method, r.URL.RequestURI(), r.Proto,
		r.TLS != nil, r.ContentLength, r.TransferEncoding, body, err, header, r.Trailer)
}

func flush(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

func newAPI() http.Handler {
	var (
		mu     sync.Mutex
		stored []byte
	)
	events := make(chan string, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		w.Header()["X-Several"] = []string{"one", "two"}
		fmt.Fprint(w, describe(r))
	})
	mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.PathValue("code"))
		w.Header().Set("Location", "/echo")
		w.WriteHeader(code)
		fmt.Fprint(w, "status ", code)
	})
	mux.HandleFunc("/login", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: r.FormValue("user")})
		http.Redirect(w, r, "/echo", http.StatusFound)
	})
	mux.HandleFunc("/gzip/{size}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(zipped[r.PathValue("size")])
	})
	mux.HandleFunc("/file", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", `"v1"`)
		http.ServeContent(w, r, "file.txt", time.Time{}, bytes.NewReader(large))
	})
	mux.HandleFunc("/trailers/{size}", func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.PathValue("size"))
		if r.FormValue("declared") != "" {
			w.Header().Set("Trailer", "X-Sum")
		}
		_, _ = w.Write(large[:size])
		flush(w)
		w.Header().Set(http.TrailerPrefix+"X-Sum", "42")
	})
	mux.HandleFunc("/hints", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		fmt.Fprint(w, "after the hints")
	})
	mux.HandleFunc("/item", func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Method != http.MethodGet {
			stored, _ = io.ReadAll(r.Body)
		} else if len(stored) == 0 {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(stored)
	})
	// A feed sends each event that is published, and never ends.
	mux.HandleFunc("/feed", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.FormValue("type"))
		for {
			flush(w)
			select {
			case event := <-events:
				fmt.Fprintln(w, event)
				if event == "last" {
					flush(w)
					<-r.Context().Done()
					return
				}
			case <-r.Context().Done():
				return
			}
		}
	})
	mux.HandleFunc("/publish", func(_ http.ResponseWriter, r *http.Request) { events <- r.FormValue("event") })
	mux.HandleFunc("/duplex", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.Header().Set("Content-Type", "application/json")
		flush(w)
		for buffer := make([]byte, 100); ; flush(w) {
			n, err := r.Body.Read(buffer)
			_, _ = w.Write(bytes.ToUpper(buffer[:n]))
			if err != nil {
				return
			}
		}
	})
	mux.HandleFunc("/upgrade", func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		line, _ := buffered.ReadString('\n')
		fmt.Fprint(conn, strings.ToUpper(line))
	})
	return mux
}

// newProxy returns a forward proxy that reaches only the given address.
func newProxy(t *testing.T, address string) *httptest.Server {
	wire := new(http.Transport)
	t.Cleanup(wire.CloseIdleConnections)
	forward := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: wire, FlushInterval: -1, BufferPool: buffers}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != address {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if r.Method != http.MethodConnect {
			forward.ServeHTTP(w, r)
			return
		}
		far, err := net.Dial("tcp", address)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, near)
			far.Close()
		}()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(proxy.Close)
	return proxy
}
