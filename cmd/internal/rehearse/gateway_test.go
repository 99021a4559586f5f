package rehearse

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"
)

const steady = "{duration: 2s, deadline: 5s, traffic: [{rate: 50/s, pacing: even, to: 2s}], client: {attempts: 4}, strategies: [none, naive]}"

func unavailable(_ *network, w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

func TestAHostBeyondLoopbackIsGuarded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t, func(_ *network, _ http.ResponseWriter, r *http.Request) {
			equal(t, "URL", r.Host+r.RequestURI, "Staging.example.com/a%2Fb?key=s3cret")
		})
		options := GatewayOptions{Options: Options{Rules: n.rules()}, Requests: get("http://Staging.example.com/a%2Fb?key=s3cret")}
		_, err := Gateway(parse(steady), options)
		fails(t, err, "--allow-host staging.example.com")

		options.Rules.AllowHosts, options.Rules.MaxRate = []string{"staging.example.com"}, 199
		_, err = must(Gateway(parse(steady), options)).Run(t.Context())
		fails(t, err, "naive, at up to 4 attempts a call: the scenario could send staging.example.com up to 200/s")
		fails(t, must(Gateway(parse(strings.Replace(steady, "attempts: 4", "attempts: unlimited", 1)), options)).Check(), "unlimited")
		closedLoop := must(Apps(parse("{duration: 2s, traffic: [{clients: 1}]}"), AppOptions{Options: options.Options, Apps: []App{{Requests: options.Requests}}}))
		fails(t, closedLoop.Check(), "over the cap of 199/s")

		mixed := options
		mixed.Requests = append(get("http://127.0.0.1/"), get("http://other.example.com/")...)
		_, err = Gateway(parse(steady), mixed)
		fails(t, err, "--allow-host other.example.com")
		equal(t, "dials", n.dials.Load(), 0)

		options.Rules.MaxRate = 200
		run := must(must(Gateway(parse(steady), options)).Run(t.Context()))
		equal(t, "valid", run.Valid(), true)
		equal(t, "requests", n.requests.Load(), 200)
		equal(t, "the secret was saved", bytes.Contains(must(run.Encode()), []byte("s3cret")), false)
	})
}

func TestRetriesThatGatherCannotPassTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := time.Now().Add(9 * time.Second)
		n := newNetwork(t, func(_ *network, w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", strconv.Itoa(int(time.Until(back).Seconds())+1))
			w.WriteHeader(http.StatusTooManyRequests)
		})
		options := GatewayOptions{Options: Options{Rules: n.rules()}, Requests: get("http://staging.example.com/")}
		options.Rules.AllowHosts, options.Rules.MaxRate = []string{"staging.example.com"}, 40
		s := parse("{duration: 6s, traffic: [{rate: 20/s, pacing: even, to: 5s}], client: {attempts: 2}, strategies: [backoff]}")
		says(t, "went over the cap of 40/s", must(must(Gateway(s, options)).Run(t.Context())).Invalid...)
		equal(t, "requests", n.requests.Load(), 100+40)
	})
}

func TestAGatewayThatIsDownMeasuresNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t, unavailable)
		n.Close()
		run, err := must(Gateway(parse(steady), GatewayOptions{Options: Options{Rules: n.rules()}, Requests: get("http://127.0.0.1/")})).Run(t.Context())
		equal(t, "no run, and not ready", run == nil && errors.Is(err, ErrNotReady), true)
	})
}

func TestExportIsInOrderWithoutGapsOrSecrets(t *testing.T) {
	for _, name := range []string{"r.bin", "r.json", "r.CSV"} {
		synctest.Test(t, func(t *testing.T) {
			n := newNetwork(t, func(n *network, w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Set-Cookie", "s3cret")
				if time.Sleep(time.Duration(n.requests.Load()%5) * 50 * time.Millisecond); n.requests.Load()%7 == 0 {
					panic(http.ErrAbortHandler)
				}
			})
			var out bytes.Buffer
			export := NewExport(&out, name)
			s := parse(strings.Replace(steady, "2s}]", "2s}, {name: other, rate: 9/s, bystander: none}]", 1))
			must(must(Gateway(s, GatewayOptions{
				Options: Options{Rules: n.rules(), Results: export.Add, Seeds: []uint64{1, 2}}, Requests: get("http://u:s3cret@127.0.0.1/?k=s3cret"),
			})).Run(t.Context()))
			equal(t, "flush", export.Flush(), nil)

			counts, decode, last := map[string]uint64{}, vegeta.DecoderFor(&out), time.Time{}
			for r := new(vegeta.Result); !errors.Is(decode(r), io.EOF); r = new(vegeta.Result) {
				if r.Seq != counts[r.Attack] || r.Timestamp.Before(last) || len(r.Headers) > 0 || strings.Contains(r.URL+r.Error, "s3cret") {
					t.Fatalf("%s: result %d is %+v", name, counts[r.Attack], r)
				}
				counts[r.Attack], last = r.Seq+1, r.Timestamp
			}
			equal(t, "calls", [2]uint64{counts["none"], counts["naive"]}, [2]uint64{200, 200})
		})
	}
}
