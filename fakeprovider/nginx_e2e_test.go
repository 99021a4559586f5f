//go:build e2e && unix

package fakeprovider_test

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	fp "github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/luck"
)

// Each pair says the same thing to nginx and to the leaky bucket.
var nginxCases = []struct{ rate, theirs, ours string }{
	{"10", "", ""},
	{"10", "burst=5", "burst: 5"},
	{"10", "burst=5 nodelay", "burst: 5, delay: nodelay"},
	{"10", "burst=5 delay=2", "burst: 5, delay: 2"},
	{"25", "burst=12 delay=3", "burst: 12, delay: 3"},
	{"7", "burst=3", "burst: 3"},
}

// TestE2ELeakyBucketAgreesWithNginx replays the arrival times that nginx logged,
// so noise in the sender's timing cannot make the two disagree.
func TestE2ELeakyBucketAgreesWithNginx(t *testing.T) {
	dir := t.TempDir()
	addr, stop := startNginx(t, dir)
	var senders sync.WaitGroup
	for i := range nginxCases {
		gaps := luck.Of(uint64(i))
		var at time.Duration
		for n := range 120 {
			if n >= 10 { // ten at once, then about 40 a second with a pause to drain
				at += time.Duration(gaps.Exp() * float64(25*ms))
			}
			if n == 70 {
				at += 700 * ms
			}
			wait := at
			senders.Go(func() {
				time.Sleep(wait)
				get(t, addr, i)
			})
		}
	}
	senders.Wait()
	stop()

	for i, c := range nginxCases {
		logged := readNginxLog(t, filepath.Join(dir, fmt.Sprint(i, ".log")))
		equal(t, "requests logged", len(logged), 120)
		cfg := load(t, fmt.Sprintf("latency: 0s, limits: [{algorithm: leaky-bucket, rate: %s/s, status: 503, %s}]", c.rate, c.ours))
		t.Run("rate="+c.rate+"r/s "+c.theirs, func(t *testing.T) { compareWithNginx(t, cfg, logged) })
	}
}

// slack is how far a logged time may be from the one that nginx limited by. It
// logs the wall clock and limits by the monotonic one, each cut to a millisecond.
const slack = 2 * ms

func compareWithNginx(t *testing.T, cfg fp.Config, logged []nginxLine) {
	// ask replays the admissions so far, and then sends one more attempt.
	var admitted []time.Duration
	ask := func(at time.Duration) (status int, hold time.Duration) {
		p := fp.New(cfg, 1, fp.Options{})
		for _, earlier := range admitted {
			p.Advance(min(earlier, at))
			p.Arrive(min(earlier, at), new(fp.Attempt))
		}
		var a fp.Attempt
		p.Advance(at)
		p.Arrive(at, &a)
		p.Advance(fp.Never)
		return a.Response.Status, a.Report.Ended - at
	}

	var apart []time.Duration
	moved := 0
	for n, l := range logged {
		at, step := l.arrived-logged[0].arrived+slack, ms
		if l.status != http.StatusOK {
			step = -ms
		}
		status, hold := ask(at)
		if status != l.status {
			moved++
		}
		for tries := slack / ms; status != l.status && tries > 0; tries-- {
			at += step
			status, hold = ask(at)
		}
		// nginx may wake late, but never early.
		if status != l.status || l.took < hold-2*slack || l.verdict == "PASSED" && hold > slack {
			t.Fatalf("request %d: nginx %+v; ours %d after %v", n, l, status, hold)
		}
		if status == http.StatusOK {
			admitted = append(admitted, at)
			slices.Sort(admitted)
		}
		if l.verdict == "DELAYED" {
			apart = append(apart, (l.took - hold).Abs())
		}
	}
	t.Logf("both admitted %d of %d and held %d; %d decisions needed the slack", len(admitted), len(logged), len(apart), moved)
	if slices.Sort(apart); len(apart) > 0 {
		t.Logf("holds differ by %v at the median and %v at most", apart[len(apart)/2], apart[len(apart)-1])
		if apart[len(apart)/4] > 10*ms {
			t.Errorf("nginx held most requests longer than we did: %v", apart)
		}
	}
}

func get(t *testing.T, addr string, location int) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Error(err)
		return
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(30 * sec))
	fmt.Fprintf(conn, "GET /%d HTTP/1.0\r\n\r\n", location) // one write, so nginx reads and limits it in one tick
	if _, err := io.Copy(io.Discard, conn); err != nil {
		t.Error(err)
	}
}

func startNginx(t *testing.T, dir string) (addr string, stop func()) {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	addr = probe.Addr().String()
	probe.Close()

	var zones, locations strings.Builder
	for _, temp := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		fmt.Fprintf(&zones, "%s_temp_path %s;\n", temp, temp)
	}
	for i, c := range nginxCases {
		fmt.Fprintf(&zones, "limit_req_zone $server_port zone=z%d:64k rate=%sr/s;\n", i, c.rate)
		// A location that uses return is never limited; empty_gif comes after the limit.
		fmt.Fprintf(&locations, "location = /%d { limit_req zone=z%[1]d %s; access_log %[1]d.log timing; empty_gif; }\n", i, c.theirs)
	}
	conf := fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; error_log stderr crit;
		events { worker_connections 1024; }
		http { access_log off; log_format timing '$msec $request_time $status $limit_req_status';
		%s server { listen %s; %s } }`, &zones, addr, &locations)
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(conf), 0o600); err != nil {
		t.Fatal(err)
	}

	program, _ := exec.LookPath("nginx")
	cmd := exec.Command(cmp.Or(program, "/usr/sbin/nginx"), "-e", "stderr", "-p", dir, "-c", "nginx.conf")
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		t.Fatal("this test needs nginx:", err)
	}
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	t.Cleanup(stop)
	for range 2000 {
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			return addr, stop
		}
		time.Sleep(10 * ms)
	}
	t.Fatal("nginx did not start")
	return "", nil
}

type nginxLine struct {
	arrived, took time.Duration
	status        int
	verdict       string
}

// readNginxLog returns the requests in the order that they arrived. Within one
// millisecond the bucket only fills: passes come first, then ever longer holds, then rejections.
func readNginxLog(t *testing.T, path string) []nginxLine {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var lines []nginxLine
	for line := range strings.Lines(strings.ReplaceAll(string(text), ".", "")) {
		var l nginxLine
		if _, err := fmt.Sscanf(line, "%d %d %d %s", &l.arrived, &l.took, &l.status, &l.verdict); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		l.arrived, l.took = (l.arrived-l.took)*ms, l.took*ms
		lines = append(lines, l)
	}
	slices.SortStableFunc(lines, func(a, b nginxLine) int {
		return cmp.Or(cmp.Compare(a.arrived, b.arrived), cmp.Compare(a.status, b.status), cmp.Compare(a.took, b.took))
	})
	return lines
}
