package imitations

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/herdlab/herdlab/client"
)

// waits is the wait before each retry of one call.
type waits []time.Duration

// player runs a strategy's engine in virtual time, one call after another.
type player struct {
	engine *client.Engine
	now    time.Duration
	calls  uint64
	sent   *client.Attempt
	ending client.Reply
}

func (p *player) Send(a *client.Attempt)                { p.sent = a }
func (p *player) Drop(*client.Attempt, bool)            { p.sent = nil }
func (p *player) Finish(_ *client.Call, r client.Reply) { p.ending = r }
func (*player) Release(*client.Call)                    {}
func (*player) Event(client.Event)                      {}

func newPlayer(t *testing.T, s client.Strategy, seed int) *player {
	p := new(player)
	var err error
	if p.engine, err = client.NewEngine(s, uint64(seed), p); err != nil {
		t.Fatal(err)
	}
	return p
}

// play makes one call, whose attempts are answered at once.
func (p *player) play(call client.Call, answer func(attempt int) client.Reply) (w waits) {
	p.calls++
	call.Luck = p.calls
	p.engine.Submit(p.now, &call)
	answered := p.now
	for p.engine.Calls() > 0 {
		a := p.sent
		if a == nil {
			p.now = p.engine.Next()
			p.engine.Advance(p.now)
			continue
		}
		p.sent = nil
		if a.Number > 1 {
			w = append(w, p.now-answered)
		}
		answered = p.now
		p.engine.Deliver(p.now, a, answer(a.Number-1))
	}
	return w
}

func imitation(t *testing.T, name string) client.Strategy {
	s, err := client.Strategy{Name: name}.Resolve(*client.Default[client.Shared]())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func retryOf(s client.Strategy) *client.Retry {
	return s.Layers[slices.IndexFunc(s.Layers, func(l client.LayerConfig) bool { return l.Retry != nil })].Retry
}

// replays is the number of seeds on which a strategy with jitter plays each session.
const replays = 200

// compare holds a strategy to what a library did in each call of each session. Their
// attempts must be equal, and so must each wait that is not random. A random wait of the
// library must lie in the range of the strategy's, and over all calls must rank evenly in it.
func compare(t *testing.T, s client.Strategy, sessions []session, library [][]waits) {
	t.Helper()
	var ranks []float64
	total, retries, wrong := 0, 0, 0
	seeds := replays
	if retryOf(s).Jitter == "none" {
		seeds = 2
	}
	for i, calls := range sessions {
		players := make([]*player, seeds)
		for seed := range players {
			players[seed] = newPlayer(t, s, i*replays+seed)
		}
		for j, h := range calls {
			theirs, ours := library[i][j], replay(players, h)
			total++
			retries += len(theirs)
			if len(theirs) != len(ours) {
				t.Errorf("session %d, call %d: %d attempts, and %d by the library: %v", i, j, len(ours)+1, len(theirs)+1, h)
				break // their budgets now differ
			}
			for n, wait := range theirs {
				least, most := ours[n][0], slices.Max(ours[n])
				margin := (most-least)/10 + time.Microsecond
				if wait < least-margin || wait > most+margin {
					t.Errorf("session %d, call %d: wait %d is %v to %v, and %v in the library: %v", i, j, n+1, least, most, wait, h)
					wrong++
				} else if least < most {
					rank, _ := slices.BinarySearch(ours[n], wait)
					ranks = append(ranks, float64(rank)/replays)
				}
			}
			if wrong > 10 {
				t.FailNow()
			}
		}
	}
	if retries < total/10 {
		t.Errorf("the library made only %d retries", retries)
	}
	if distance, limit := distanceFromUniform(ranks, replays); distance > limit {
		t.Errorf("%d random waits are spread differently: distance %.3f, over the limit of %.3f", len(ranks), distance, limit)
	}
	t.Logf("%d calls, %d retries, %d random waits", total, retries, len(ranks))
}

// replay has every player make the call. It returns their sorted waits before each retry.
func replay(players []*player, h history) (before []waits) {
	var replies []client.Reply
	for _, s := range h.steps {
		replies = append(replies, s.reply())
	}
	for _, p := range players {
		for n, wait := range p.play(h.call(), func(attempt int) client.Reply { return replies[attempt] }) {
			if n == len(before) {
				before = append(before, nil)
			}
			before[n] = append(before[n], wait)
		}
	}
	for _, w := range before {
		slices.Sort(w)
	}
	return before
}

// distanceFromUniform returns the Kolmogorov-Smirnov distance of ranks from U(0, 1), and
// one that chance exceeds less than once in 10^9 runs. The libraries take no seed.
func distanceFromUniform(ranks []float64, among float64) (distance, limit float64) {
	slices.Sort(ranks)
	n := float64(len(ranks))
	for i, rank := range ranks {
		distance = max(distance, rank-float64(i)/n, float64(i+1)/n-rank)
	}
	return distance, math.Sqrt(math.Log(2e9)/(2*n)) + 1/among
}

// limits is a client's most connections, and its timeouts in seconds. Zero is no limit.
type limits struct {
	Pool             int
	Connect, Timeout float64
}

func limitsOf(s client.Strategy) (l limits) {
	for _, layer := range s.Layers {
		if layer.Bulkhead != nil {
			l.Pool = layer.Bulkhead.Limit
		}
		if layer.Timeout != nil {
			l.Connect, l.Timeout = layer.Timeout.Connect.Seconds(), layer.Timeout.After.Seconds()
		}
	}
	return l
}
