//go:build e2e && linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestE2EAnAppThatCallsItsRealProviderGetsNoSpike(t *testing.T) {
	s := newStage(t).goApp()
	var requests atomic.Int64
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, `{"result":"valid"}`)
	}))
	defer vendor.Close()
	args := []string{"--set", "deadline=1s", "--target", signUpURL, "--env", "HERDLAB_URL=" + vendor.URL, "--", "./goapp"}
	s.shows(s.rehearse(exitInvalid, args...), `no first call brought an attempt`, `point it at http://127.0.0.1:\d+`)
	if requests.Load() != 1 {
		t.Errorf("the real provider got %d requests", requests.Load())
	}
	s.shows(s.rehearse(exitInvalid, "--target", "http://127.0.0.1:{port}/signup", "--", "./goapp"), `refused every first call with status 400`)
}

func TestE2EARehearsalsCommandRunsAsPrinted(t *testing.T) {
	s := newStage(t).goApp()
	s.exec(0, "herdlab", "rehearse", "flaky", "--set", "duration=300ms", "--out", "run", "--target", signUpURL, "--fallback", `body:"unknown"`,
		"--env", "URL={url}", "--env", "KEY=s3cret", "--start", `app=HERDLAB_URL={url} ./goapp`)
	command := s.saved().Command
	if strings.Count(command, "REDACTED") != 1 || strings.Contains(command, "s3cret") {
		t.Fatal(command)
	}
	s.exec(0, "sh", "-c", strings.Replace(command, "REDACTED", "s3cret", 1)+" --out run --force")
	if again := s.saved(); again.Command != command || again.Strategies[0].Total().Attempts == 0 {
		t.Errorf("%s\ngave %s, with %+v", command, again.Command, again.Strategies[0].Total())
	}
}

// recordWire serves on loopback. Its second result returns the distinct requests since
// it was last called, byte for byte.
func recordWire(t *testing.T) (url string, take func() []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	// Each tool numbers its requests, and only vegeta asks for compression.
	toolsOwn := regexp.MustCompile(`(?m)^(X-Vegeta-Seq|Traceparent|Accept-Encoding): .*\n`)
	var mu sync.Mutex
	var seen []string
	serve := func(conn net.Conn) {
		defer conn.Close()
		var raw strings.Builder
		req, err := http.ReadRequest(bufio.NewReader(io.TeeReader(conn, &raw)))
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, req.Body)
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, toolsOwn.ReplaceAllString(raw.String(), ""))
		_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return "http://" + listener.Addr().String(), func() []string {
		mu.Lock()
		defer mu.Unlock()
		distinct := slices.Compact(slices.Sorted(slices.Values(seen)))
		seen = nil
		return distinct
	}
}

func TestE2ETargetFilesAreSentAsVegetaSendsThem(t *testing.T) {
	s := newStage(t)
	url, take := recordWire(t)
	writeFiles(t, s.dir, map[string]string{
		"steady.yaml": "{duration: 1s, traffic: [{rate: 12/s, pacing: even}], strategies: [none]}",
		"query.json":  `{"query":"{user{id}}"}`,
		"binary":      "\xff\x00\r\n{user {email}}\n",
		"http": fmt.Sprintf("POST %[1]s/graphql\ncontent-type: application/json\n@query.json\n\n"+
			"PUT %[1]s/a%%2Fb/../c?q={me{id}}&x=%%20+\nSOAPAction: \"urn:Get\"\nHost: shop.example\nX-Many: 1\nX-Many: 2\n@binary\n\nDELETE %[1]s\n", url),
		"json": fmt.Sprintf(`{"method":"POST","url":"%[1]s/","header":{"SOAPAction":["a"],"User-Agent":["b"]},"body":"e3VzZXJ7aWR9fQ=="}`+"\n"+
			`{"method":"POST","url":"%[1]s/empty"}`+"\n", url),
	})
	for format, requests := range map[string]int{"http": 3, "json": 2} {
		s.exec(0, "vegeta", "attack", "-format", format, "-targets", format, "-header", "x-API-key: k", "-rate", "12", "-duration", "1s", "-output", "results")
		want := take()
		for _, command := range [][]string{{"run"}, {"rehearse", "--listen", "0", "--skip-safety-check"}} {
			s.exec(0, slices.Concat([]string{"herdlab"}, command, []string{"steady.yaml", "--targets", format, "-H", "x-API-key: k", "--out", "run", "--force"})...)
			if got := take(); !slices.Equal(got, want) || len(want) != requests {
				t.Errorf("%s sent\n%q\nand vegeta\n%q", command[0], got, want)
			}
		}
	}
}

func TestE2ERehearseCountsWorkInHand(t *testing.T) {
	s, provider := newStage(t), loopbackAddress(t)
	var calls atomic.Int64
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		client := &http.Client{Timeout: 500 * time.Millisecond}
		if calls.Add(1) == 1 { // the first call meets no fault
			client.Timeout = 0
		}
		for range 2 {
			if resp, err := client.Post("http://"+provider+"/v1/signups", "text/plain", strings.NewReader(r.URL.RawQuery)); err == nil {
				resp.Body.Close()
				return
			}
		}
	}))
	defer app.Close()
	writeFiles(t, s.dir, map[string]string{
		"slow.yaml": "{duration: 1s, deadline: 3s, traffic: [{burst: 5}], provider: {faults: [{kind: slowdown, extra: 1m}]}}",
	})
	s.exec(0, "herdlab", "rehearse", "slow.yaml", "--target", app.URL+"/?email={email}", "--listen", provider, "--out", "run", "--expect", "duplicates == 5")
}
