// Package runtest makes small runs for the tests of whatever reads a run.
package runtest

import (
	"time"

	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/results"
)

// Scripted makes a run whose figures can be worked out on paper. It lasts 10 s,
// with an outage from 4 s to 6 s, and a call is due every 100 ms.
//
// Strategy "once" sends each call once, and fails those due in the outage.
// Strategy "twice" sends those again 2 s later, and so answers them all.
// Every answer takes 50 ms.
func Scripted(sees results.Observed, seeds int) *results.Run {
	run := &results.Run{Format: results.Format, Engine: results.Sim, Scenario: results.Scenario{
		Name: "scripted", Duration: 10 * time.Second, Deadline: 3 * time.Second,
		Windows: []results.Window{{Kind: "outage", Label: "outage", From: 4 * time.Second, To: 6 * time.Second}},
	}}
	for i := range uint64(seeds) {
		run.Seeds = append(run.Seeds, i+1)
	}
	for _, name := range []string{"once", "twice"} {
		s := &results.Strategy{Name: name}
		for _, seed := range run.Seeds {
			s.Add(scriptedTrial(&run.Scenario, results.Options{Seed: seed, Sees: sees}, name == "twice"))
		}
		run.Strategies = append(run.Strategies, s)
	}
	return run
}

func scriptedTrial(scenario *results.Scenario, options results.Options, retry bool) *results.Strategy {
	const gap, latency = 100 * time.Millisecond, 50 * time.Millisecond
	r := recorder.New(scenario, options)
	attempt := func(c *recorder.Call, now time.Duration, status int) {
		if !options.Sees.Joined {
			c = nil
		}
		r.Receive(c, r.Send(c, now, 0), now+latency, results.Answer{Status: status})
	}
	end := func(c *recorder.Call, now time.Duration, outcome results.Outcome) {
		if c != nil {
			r.End(c, now+latency, outcome)
			r.Release(c)
		}
	}
	waiting := map[int64]*recorder.Call{}
	for n := range int64(100) {
		now := time.Duration(n) * gap
		if c, ok := waiting[n]; ok {
			attempt(c, now, 200)
			end(c, now, results.OK)
		}
		var c *recorder.Call
		if options.Sees.Calls {
			c = r.Begin(n+1, now, false)
		}
		if n < 40 || n >= 60 {
			attempt(c, now, 200)
			end(c, now, results.OK)
			continue
		}
		attempt(c, now, 503)
		if retry {
			waiting[n+20] = c
		} else {
			end(c, now, results.Failed)
		}
	}
	return r.Finish(scenario.Duration)
}

// Odd returns, by name, runs that are incomplete or unusual.
func Odd() map[string]*results.Run {
	change := func(do func(*results.Run)) *results.Run {
		run := Scripted(results.SeesAll, 2)
		do(run)
		return run
	}
	return map[string]*results.Run{
		"one seed":      Scripted(results.SeesAll, 1),
		"attempts only": Scripted(results.Observed{Attempts: true, Provider: true}, 1),
		"unjoined":      Scripted(results.Observed{Calls: true, Attempts: true, Provider: true}, 1),
		"calls only":    Scripted(results.Observed{Calls: true}, 1),
		"one strategy":  change(func(r *results.Run) { r.Strategies = r.Strategies[:1] }),
		"no strategies": change(func(r *results.Run) { r.Strategies = nil }),
		"invalid":       change(func(r *results.Run) { r.Invalid = []string{"the harness lagged"} }),
		"partial": change(func(r *results.Run) {
			r.Partial = true
			r.Strategies[1] = &results.Strategy{Name: "twice"}
		}),
		"no calls": change(func(r *results.Run) {
			r.Seeds = r.Seeds[:1]
			r.Strategies = []*results.Strategy{recorder.New(&r.Scenario, results.Options{Sees: results.SeesAll}).Finish(0)}
			r.Strategies[0].Name = "idle"
		}),
		"twenty strategies": change(func(r *results.Run) {
			for letter := 'a'; len(r.Strategies) < 20; letter++ {
				s := *r.Strategies[letter%2]
				s.Name = "a strategy with a name that is far longer than any needs to be, " + string(letter)
				r.Strategies = append(r.Strategies, &s)
			}
		}),
		"hostile names": change(func(r *results.Run) {
			r.Scenario.Name, r.Scenario.About, r.Command, r.Scenario.Source = hostile, hostile, hostile, hostile
			r.Strategies[0].Name, r.Strategies[1].About, r.Scenario.Windows[0].Label, r.Scenario.Windows[0].Kind = hostile, hostile, hostile, hostile
			r.Notes = []string{hostile}
			r.Expect = []string{"success > 99%", hostile}
		}),
	}
}

const hostile = "=1+1</script><img src=x onerror=alert(1)>|\x1b[2J\n```]]>\u202e"
