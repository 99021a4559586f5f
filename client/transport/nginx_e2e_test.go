//go:build e2e && unix

package transport_test

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/herdlab/herdlab/client/transport"
)

// nginx sends GOAWAY after 1,000 requests on a connection, while others are on their way.
func TestE2ENginxOverHTTP2LosesAndDoublesNoPost(t *testing.T) {
	const posts, senders = 5000, 16
	plainAndWrapped(t, func(t *testing.T, wrap func(http.RoundTripper) http.RoundTripper) {
		dir := t.TempDir()
		url, roots, stop := startNginx(t, dir)
		base := &http.Transport{MaxIdleConnsPerHost: 50}
		base.CloseIdleConnections() // makes its TLS settings
		base.TLSClientConfig.RootCAs = roots
		var resent, next atomic.Int32
		tr := build(t, "{timeout: 1m}", transport.Options{Base: wrap(base), OnAttempt: func(a transport.Attempt) { resent.Add(int32(a.Resent)) }})
		together(senders, func(int) {
			for n := next.Add(1); n <= posts; n = next.Add(1) {
				got := do(t.Context(), tr, http.MethodPost, fmt.Sprint(url, "/", n), strings.NewReader("order"))
				if got.err != nil || got.status != http.StatusOK {
					t.Errorf("POST %d: status %d, error %v", n, got.status, got.err)
				}
			}
		})
		base.CloseIdleConnections()
		stop()

		logged, err := os.ReadFile(filepath.Join(dir, "access.log"))
		if err != nil {
			t.Fatal(err)
		}
		times, connections := map[string]int{}, map[string]bool{}
		for line := range strings.Lines(string(logged)) {
			connection, request, _ := strings.Cut(strings.TrimSpace(line), " ")
			connections[connection] = true
			times[request]++
		}
		for n := 1; n <= posts; n++ {
			request := fmt.Sprint("POST /", n, " HTTP/2.0")
			want(t, "times that nginx served "+request, times[request], 1)
		}
		want(t, "nginx ended connections", len(connections) >= posts/1000, true)
		t.Logf("%d were resent after a GOAWAY", resent.Load())
	})
}

// startNginx serves HTTP/2 with the certificate of package httptest.
func startNginx(t *testing.T, dir string) (url string, roots *x509.CertPool, stop func()) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	roots = x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	address := donor.Listener.Addr().String()
	for name, content := range map[string][]byte{
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"nginx.conf": fmt.Appendf(nil, `daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {}
			http { log_format short '$connection $request'; access_log access.log short;
			client_body_temp_path a; proxy_temp_path b; fastcgi_temp_path c; uwsgi_temp_path d; scgi_temp_path e;
			server { listen %s ssl http2; ssl_certificate cert.pem; ssl_certificate_key key.pem; return 200 ok; } }`, address),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}

	program, _ := exec.LookPath("nginx")
	cmd := exec.Command(cmp.Or(program, "/usr/sbin/nginx"), "-e", "stderr", "-p", dir, "-c", "nginx.conf")
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		t.Fatal("this test needs nginx:", err)
	}
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGQUIT)
		_ = cmd.Wait()
	})
	t.Cleanup(stop)
	for range 2000 {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return donor.URL, roots, stop
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatal("nginx did not start")
	return "", nil, nil
}
