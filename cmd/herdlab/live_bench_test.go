//go:build bench && linux

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/herdlab/herdlab/results"
)

// nginx answers benchPath at once, holds /hang for minutes, and passes /app on to upstream.
func (b *bench) nginx(upstream string) *contender {
	address := b.freeAddress()
	b.write("nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid pid; error_log /dev/null crit;
events { worker_connections 16000; }
http {
  access_log off; keepalive_requests 100000000; default_type application/json;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  limit_req_zone all zone=slow:1m rate=1r/m;
  upstream provider { server %s; keepalive 1000; keepalive_requests 100000000; }
  server {
    listen %s backlog=4096;
    location / { return 200 '%s'; }
    location /hang { limit_req zone=slow burst=1000000; empty_gif; }
    location /app { proxy_pass http://provider/v1/validate; proxy_http_version 1.1; proxy_set_header Connection ""; }
  }
}`, cmp.Or(upstream, address), address, benchBody))
	b.must(os.MkdirAll(filepath.Join(b.dir, "t"), 0o777))
	pid := b.start("nginx", "-p", b.dir, "-c", "nginx.conf", "-e", "stderr")
	b.await("nginx", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return &contender{url: "http://" + address, pids: []int{pid}}
}

// load is so many calls a second, evenly paced, with no retries.
type load struct {
	url               string
	rate              int
	duration, timeout time.Duration
}

func (l load) calls() float64 { return float64(l.rate) * l.duration.Seconds() }

// scenario stops its stream just early, so that no closing traffic follows it.
func (l load) scenario() string {
	return fmt.Sprintf("{duration: %v, deadline: %v, traffic: [{rate: %d/s, pacing: even, to: %v}], client: {timeout: %v}, strategies: [none]}",
		l.duration+time.Millisecond, l.timeout+time.Second/2, l.rate, l.duration, l.timeout)
}

// delivery is what a load cost, how many calls were made, and how many succeeded.
type delivery struct {
	usage
	calls, ok float64
}

func (b *bench) byHerdlab(l load) delivery {
	u := b.measure(saving("run", b.write("load.yaml", l.scenario()), "--provider-url", l.url)...)
	total := b.totals()
	if float64(total.Attempts) < 0.99*l.calls() {
		b.Fatalf("herdlab made %d calls, not %.0f", total.Attempts, l.calls())
	}
	return delivery{u, float64(total.Attempts), float64(total.Outcomes[results.OK])}
}

// byVegeta counts only the attack, though herdlab's figure includes its report.
func (b *bench) byVegeta(l load, workers int) delivery {
	// vegeta binds before it connects, and stalls if earlier runs still hold ports of its address.
	from := fmt.Sprintf("127.0.0.%d", 2+time.Now().Unix()%250)
	u := b.measure("vegeta", "attack", "-laddr", from, "-targets", b.write("targets", "GET "+l.url+"\n"), "-output", "results.bin",
		"-max-workers", fmt.Sprint(workers), "-rate", fmt.Sprint(l.rate), "-duration", l.duration.String(), "-timeout", l.timeout.String())
	var report struct{ Requests, Success float64 }
	b.must(json.Unmarshal(b.measure("vegeta", "report", "-type", "json", "results.bin").stdout, &report))
	return delivery{u, report.Requests, report.Requests * report.Success}
}

// lag describes how punctual the last run was, and says if that made it invalid.
func (b *bench) lag() (ms float64, text string) {
	run := b.saved()
	ms = run.Strategies[0].Trials[0].Lag.P99.Seconds() * 1000
	text = fmt.Sprintf("lag p99 %.1f ms", ms)
	if !run.Valid() {
		text += ", **invalid**"
	}
	return ms, text
}

func benchRate(b *bench) {
	url := b.nginx("").url + benchPath
	for _, rate := range []int{10_000, 20_000} {
		l := load{url, rate, 5 * time.Second, 5 * time.Second}
		var cpu, calls, mb [2]float64
		for range 2 {
			// With no limit on its workers, one hiccup sends vegeta into a costly spiral of dialling.
			for i, d := range []delivery{b.byHerdlab(l), b.byVegeta(l, 200)} {
				if d.ok < 0.99*d.calls {
					b.Fatalf("only %.0f of %.0f calls succeeded", d.ok, d.calls)
				}
				cpu[i], calls[i], mb[i] = cpu[i]+d.cpu, calls[i]+d.calls, max(mb[i], d.mb)
			}
		}
		ours, theirs := 1e6*cpu[0]/calls[0], 1e6*cpu[1]/calls[1]
		_, lag := b.lag()
		if sent := calls[1] / calls[0]; sent < 0.99 {
			lag += fmt.Sprintf("; vegeta kept only %.0f%% of the rate", 100*sent)
		}
		b.atMost(0.5, fmt.Sprintf("`run --provider-url` against vegeta at %d,000 calls/s, CPU", rate/1000), ours/theirs, "×",
			fmt.Sprintf("%.1f µs and %.1f µs a request; %.0f MB and %.0f MB; %s", ours, theirs, mb[0], mb[1], lag))
	}
}

func benchHanging(b *bench) {
	l := load{b.nginx("").url + "/hang", 1000, 5 * time.Second, 6 * time.Second}
	ours, theirs := b.byHerdlab(l), b.byVegeta(l, 10_000)
	// Only nginx's very first request is not held, and the last must wait out its timeout.
	if ours.ok+theirs.ok > 1 || theirs.calls < 0.99*l.calls() || min(ours.wall, theirs.wall) < (l.duration+l.timeout).Seconds()-0.1 {
		b.Fatal("not all the requests hung")
	}
	b.atMost(0.5, "`run --provider-url` against vegeta with 5,000 requests hanging, memory", ours.mb/theirs.mb, "×",
		fmt.Sprintf("%.0f MB and %.0f MB; %.2f s and %.2f s of CPU", ours.mb, theirs.mb, ours.cpu, theirs.cpu))
}

func benchRehearse(b *bench) {
	provider := b.freeAddress()
	l := load{b.nginx(provider).url + "/app?email={email}", 5000, 10 * time.Second, 2 * time.Second}
	u := b.measure(saving("rehearse", b.write("load.yaml", l.scenario()), "--listen", provider, "--target", l.url)...)
	if total := b.totals(); float64(min(total.Attempts, total.Outcomes[results.OK])) < 0.99*l.calls() {
		b.Fatalf("%+v", total)
	}
	lag, _ := b.lag()
	b.atMost(10, "`rehearse` at 5,000 calls/s, lag p99", lag, " ms", fmt.Sprintf("nginx as the app; %.0f µs a call, %.0f MB", 1e6*u.cpu/l.calls(), u.mb))

	u = b.measure(saving("run")...)
	_, text := b.lag()
	b.atMost(45, "`run` with no arguments", u.wall, " s", fmt.Sprintf("%.1f s of CPU, %.0f MB; %s", u.cpu, u.mb, text))
}
