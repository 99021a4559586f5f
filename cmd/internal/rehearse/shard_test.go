package rehearse

import (
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/marks"
	"github.com/herdlab/herdlab/cmd/internal/remote"
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/results"
)

func TestShardsSendEachCountedCallOnceAndRecordOnlyCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now().Add(10 * time.Second)
		find := marks.Finder(start)
		var seen sync.Map
		n := newNetwork(t, func(_ *network, w http.ResponseWriter, r *http.Request) {
			mark := find(r, nil)
			_, repeated := seen.LoadOrStore(mark, nil)
			equal(t, "has a mark of its own", mark != 0 && !repeated, true)
			time.Sleep(100 * time.Millisecond) // so that closing traffic is due
			w.WriteHeader(http.StatusBadGateway)
		})
		runs := make([]*results.Run, 3)
		var running sync.WaitGroup
		for i := range runs {
			shard := &schema.Shard{Index: i, Count: len(runs), Start: start}
			running.Go(func() { runs[i] = n.rehearse(t, outage, AppOptions{Options: remote.Options{Shard: shard}}) })
		}
		running.Wait()
		var calls int64
		for _, run := range runs {
			calls += run.Strategies[0].Total().Calls
			equal(t, "valid and on time", run.Valid() && run.Started.Equal(start), true)
			equal(t, "sees", run.Strategies[0].Sees, results.Observed{Calls: true})
			says(t, "status 502", run.Notes...)
		}
		equal(t, "calls and requests", [2]int64{calls, n.Requests.Load()}, [2]int64{100, 100})
		equal(t, "a provider was made", n.provider.Load() != nil, false)
	})
}
