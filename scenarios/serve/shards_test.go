package serve

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/scenarios"
)

func TestAProviderOfShardsCountsWhatTheyCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := scenarios.Parse("", []byte("{duration: 1s, traffic: [{rate: 1/s}], provider: {faults: [{kind: outage}]}}"))
		if err != nil {
			t.Fatal(err)
		}
		p, err := New(s, Options{Start: time.Now().Add(5 * time.Millisecond), Shards: &Shards{Mark: func(r *http.Request, _ []byte) uint64 {
			mark, _ := strconv.ParseUint(r.URL.Query().Get("mark"), 10, 64)
			return mark
		}}})
		if err != nil {
			t.Fatal(err)
		}
		for _, a := range []struct{ identity, query string }{
			{"3-70-1", ""},                             // a little before time zero
			{"3-70-2", ""},                             // its retry
			{"3-71-1", ""},                             // another shard's call, with the same serial
			{"4-72-1", ""},                             // closing traffic
			{"", "mark=8&try=1"}, {"", "mark=8&try=2"}, // an app's
		} {
			req, _ := http.NewRequest(http.MethodGet, "http://provider.test/?"+a.query, nil)
			req.Header.Set(server.AttemptHeader, a.identity)
			if resp, err := p.Transport().RoundTrip(req); err == nil {
				resp.Body.Close()
			}
			time.Sleep(10 * time.Millisecond)
		}
		run, _ := p.Finish()
		got, notes := run.Strategies[0].Trials[0], strings.Join(run.Notes, " ")
		if got.Calls != 3 || got.Attempts != 5 || got.Retries != 2 || !strings.Contains(notes, "made 1 more attempt") {
			t.Errorf("%+v; %s", got.Counts, notes)
		}
	})
}
