package rehearse

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// measure finds the most calls in any second, and in a whole trial. It takes the
// worst case: closing traffic runs to the horizon, and closed loops never wait
// for an answer.
func (p *Plan) measure() {
	if p.calls > 0 {
		return
	}
	const enough = 20_000_000 // calls, to judge a load that is over the cap in any case
	s := p.scenario
	for _, seed := range p.options.Seeds {
		arrivals, calls := s.Arrivals(seed), int64(0)
		p.peak = max(p.peak, guard.Peak(func(yield func(time.Duration) bool) {
			for arrivals.Next() < s.Horizon() {
				a := arrivals.Pop()
				arrivals.Done(&a, a.At)
				if calls++; !yield(a.At) {
					return
				}
				if seconds := max(a.At.Seconds(), 1); calls > enough && float64(calls)/seconds > p.maxRate() {
					calls = int64(float64(calls) * max(s.Horizon().Seconds()/seconds, 1))
					return
				}
			}
		}))
		p.calls = max(p.calls, calls)
	}
}

func (p *Plan) maxRate() float64 { return cmp.Or(p.options.Rules.MaxRate, guard.DefaultMaxRate) }

// mostAttempts returns how many attempts a stack can make of one call.
func mostAttempts(stack client.Strategy) float64 {
	most := 1.0
	for _, layer := range stack.Layers {
		n := 1
		switch {
		case layer.Retry != nil:
			n = layer.Retry.Attempts
		case layer.Hedge != nil:
			n = layer.Hedge.Attempts
		case layer.Fallback != nil && layer.Fallback.Recheck != nil:
			if n = layer.Fallback.Recheck.Attempts; n != client.Unlimited {
				n++
			}
		}
		if n == client.Unlimited {
			return math.Inf(1)
		}
		most *= float64(n)
	}
	return most
}

// Check refuses a plan that could send a host beyond loopback more than its cap.
// Run calls it too.
func (p *Plan) Check() error {
	// The heaviest is named, so that the cap which it asks for suits them all.
	entrants := slices.Clone(p.entrants)
	slices.SortStableFunc(entrants, func(a, b *entrant) int { return cmp.Compare(b.most, a.most) })
	for _, e := range entrants {
		for _, host := range e.requests.hosts {
			if host.Loopback {
				continue
			}
			if math.IsInf(e.most, 1) {
				return fmt.Errorf("%s: attempts are unlimited, so no cap could hold for %s; bound them", e.name, host.Addr())
			}
			p.measure()
			if err := host.CheckRate(max(p.peak, e.peak) * e.most); err != nil && e.peak > p.peak {
				return fmt.Errorf("%s, at up to %.0f attempts a call in each shard's busiest second: %w", e.name, e.most, err)
			} else if err != nil && e.most > 1 {
				return fmt.Errorf("%s, at up to %.0f attempts a call: %w", e.name, e.most, err)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// forecast is a dry run as JSON.
type forecast struct {
	Scenario string         `json:"scenario"`
	Duration float64        `json:"duration"`
	Deadline float64        `json:"deadline"`
	Seeds    int            `json:"seeds"`
	Timeline []forecastSpan `json:"timeline"`
	Load     []forecastLoad `json:"load"`
	Refused  string         `json:"refused,omitempty"`
}

type forecastSpan struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
	What string  `json:"what"`
}

// forecastLoad has null for a load without bound, and for no cap.
type forecastLoad struct {
	Name     string   `json:"name"`
	Request  string   `json:"request"`
	Peak     *float64 `json:"peak"`
	Requests *float64 `json:"requests"`
	Cap      *float64 `json:"cap"`
}

func (p *Plan) forecast() forecast {
	p.measure()
	s := &p.run.Scenario
	f := forecast{Scenario: s.Name, Duration: s.Duration.Seconds(), Deadline: s.Deadline.Seconds(), Seeds: len(p.options.Seeds)}
	closing := results.Window{From: s.Duration, To: s.Horizon(), Label: "uncounted calls go on, until the counted ones have ended"}
	for _, w := range slices.Concat([]results.Window{{To: s.Duration, Label: "calls arrive"}}, p.windows(), []results.Window{closing}) {
		f.Timeline = append(f.Timeline, forecastSpan{w.From.Seconds(), w.To.Seconds(), w.Label})
	}
	for _, e := range p.entrants {
		load := forecastLoad{Name: e.name, Request: e.requests.String()}
		if !math.IsInf(e.most, 1) {
			load.Peak, load.Requests = new(max(p.peak, e.peak)*e.most), new(float64(p.calls)*e.most)
		}
		if slices.ContainsFunc(e.requests.hosts, func(h *guard.Target) bool { return !h.Loopback }) {
			load.Cap = new(p.maxRate())
		}
		f.Load = append(f.Load, load)
	}
	if err := p.Check(); err != nil {
		f.Refused = err.Error()
	}
	return f
}

// DryRun describes the timeline and the worst-case load, and sends nothing.
func (p *Plan) DryRun() render.Output {
	f := p.forecast()
	cell := func(x *float64, write func(float64) string, absent string) render.Cell {
		if x == nil {
			return render.Cell{Text: absent}
		}
		return render.Cell{Text: write(*x), Number: x}
	}
	load := &render.Table{Columns: []render.Column{
		{Title: "name"}, {Title: "request"}, {Title: "busiest second", Right: true}, {Title: "in a trial", Right: true}, {Title: "cap", Right: true},
	}}
	for _, l := range f.Load {
		load.Add(render.Cell{Text: l.Name}, render.Cell{Text: l.Request}, cell(l.Peak, render.Rate, "no bound"),
			cell(l.Requests, func(x float64) string { return render.Count(int64(x)) }, "no bound"), cell(l.Cap, render.Rate, "none"))
	}
	timeline := &render.Table{Columns: []render.Column{{Title: "from", Right: true}, {Title: "to", Right: true}, {Title: "what"}}}
	seconds := func(x float64) render.Cell {
		return render.Cell{Text: render.Duration(time.Duration(x * float64(time.Second)))}
	}
	for _, span := range f.Timeline {
		timeline.Add(seconds(span.From), seconds(span.To), render.Cell{Text: span.What})
	}
	trials := len(p.entrants) * f.Seeds
	document := &render.Document{Title: "Dry run of " + f.Scenario, Subtitle: fmt.Sprintf("Nothing was sent. %s of at most %s.",
		render.Plural(trials, "trial"), render.Duration(p.scenario.Horizon()))}
	document.Add(render.Heading("Timeline"), timeline, render.List(p.run.Scenario.Assumptions), render.Heading("Worst-case load"), load)
	return render.Output{
		Document: func() *render.Document { return document },
		JSON:     func() any { return f },
		CSV:      func() *render.Table { return load },
	}
}
