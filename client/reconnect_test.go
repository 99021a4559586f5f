package client

import (
	"slices"
	"testing"
	"time"
)

var refused = answer{Reply: Reply{Failure: ConnectFailed}}

func TestReconnectSchedule(t *testing.T) {
	const s = time.Second
	everySecond := make([]time.Duration, 20)
	for i := range everySecond {
		everySecond[i] = time.Duration(i) * s
	}
	for _, c := range []struct {
		name     string
		arrivals []time.Duration
		script   []answer
		sent     []time.Duration
	}{
		{"grows to its cap", everySecond, []answer{refused}, []time.Duration{0, 2 * s, 8 * s, 15 * s}},
		{"an answer starts it again", everySecond[:13], []answer{refused, refused, status(503), refused}, []time.Duration{0, 2 * s, 8 * s, 9 * s, 11 * s}},
		{"so does a broken connection", everySecond[:6], []answer{refused, {Reply: Reply{Failure: Broken}}, refused}, []time.Duration{0, 2 * s, 3 * s, 5 * s}},
		{"calls at once share one dial", []time.Duration{0, 0, 0, 2 * s, 3 * s}, []answer{{refused.Reply, s}}, []time.Duration{0, 0, 0, 3 * s}},
		{"it dials on during a silence", []time.Duration{0, 9 * s, 14 * s, 15 * s}, []answer{refused}, []time.Duration{0, 9 * s, 15 * s}},
		{"a very long silence", []time.Duration{0, 9999 * s, 10005 * s, 10006 * s}, []answer{refused}, []time.Duration{0, 9999 * s, 10006 * s}},
	} {
		r := newRig(t, "[reconnect: {base: 2s, multiplier: 3, cap: 7s, spread: 0}]", c.script...)
		for _, at := range c.arrivals {
			r.submit(at, Call{})
		}
		r.run()
		if !slices.Equal(r.sent, c.sent) {
			t.Errorf("%s: attempts at %v, want %v", c.name, r.sent, c.sent)
		}
	}
}

func TestReconnectSpreadsAllButItsFirstWait(t *testing.T) {
	r := newRig(t, "[reconnect: {base: 1s, cap: 1s, spread: 30%}]", refused)
	for i := range 20_000 {
		r.submit(time.Duration(i)*10*ms, Call{Luck: uint64(i)})
	}
	r.run()
	var waits []time.Duration
	for i := 1; i < len(r.sent); i++ {
		waits = append(waits, r.sent[i]-r.sent[i-1])
	}
	least, most := slices.Min(waits), slices.Max(waits)
	if waits[0] != time.Second || least < 690*ms || least > 730*ms || most < 1270*ms || most > 1310*ms {
		t.Errorf("the first wait is %v, and the others run from %v to %v", waits[0], least, most)
	}
}
