package client

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// story is some calls through a stack, and when their attempts must go.
type story struct {
	name, layers string
	arrivals     string   // times, such as "0s 0s 1s"
	script       []answer // the last repeats
	sent         string
}

func script(answers ...answer) []answer { return answers }

// after is the same answer, d later.
func after(d time.Duration, a answer) answer { return answer{a.Reply, d} }

// play makes a copy of call at each arrival, and returns the rig once all have ended.
func play(t *testing.T, layers, arrivals string, call Call, script ...answer) *rig {
	r := newRig(t, "["+layers+"]", script...)
	for word := range strings.FieldsSeq(arrivals) {
		at, err := time.ParseDuration(word)
		if err != nil {
			t.Fatal(err)
		}
		call.Luck++
		r.submit(at, call)
	}
	r.run()
	return r
}

func tell(t *testing.T, call Call, stories []story) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			r := play(t, s.layers, s.arrivals, call, s.script...)
			if got := strings.Trim(fmt.Sprint(r.sent), "[]"); got != s.sent {
				t.Errorf("attempts at %q, want %q; endings %q", got, s.sent, r.endings)
			}
		})
	}
}
