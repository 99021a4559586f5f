package herdtest

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// watchdog lets a goroutine outside the bubble see whether virtual time moves.
// It holds only atomics, as no channel may cross a bubble's edge.
type watchdog struct {
	virtual   atomic.Int64
	bubble    atomic.Pointer[string] // how stack dumps name the bubble
	abandoned atomic.Bool
}

func (w *watchdog) beat() { w.virtual.Store(time.Now().UnixNano()) }

// inBubble runs the trial in virtual time, and gives up on it if that stands still.
func (p *play) inBubble(t *testing.T) error {
	done := make(chan error, 1)
	go func() {
		var outcome atomic.Pointer[error]
		defer func() {
			// synctest panics if goroutines outlast the trial, such as a cache's
			// sweeper. They are parked for good, and do no harm.
			failure := recover()
			if err := outcome.Load(); err != nil {
				done <- *err
			} else {
				done <- fmt.Errorf("the trial could not run in virtual time: %v", failure)
			}
		}()
		synctest.Test(t, func(*testing.T) {
			err := errors.New("the client's factory ended the test")
			defer func() {
				if failure := recover(); failure != nil {
					err = fmt.Errorf("the client's factory panicked: %v\n\n%s", failure, debug.Stack())
				}
				outcome.Store(&err)
			}()
			p.bubble.Store(new(bubbleOf(string(debug.Stack()))))
			err = p.run()
		})
	}()

	// Counting looks, and not measuring time, forgives a machine that was suspended.
	const looks = 20
	ticker := time.NewTicker(max(p.test.Patience/looks, time.Millisecond))
	defer ticker.Stop()
	for last, still := int64(0), 0; still < looks; still++ {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
		}
		if now := p.virtual.Load(); now != last {
			last, still = now, 0
		}
	}
	defer p.abandoned.Store(true)
	return p.standstill()
}

// bubbleOf returns the words that name the bubble of a goroutine, given its stack.
func bubbleOf(stack string) string {
	head, _, _ := strings.Cut(stack, "\n")
	_, rest, ok := strings.Cut(head, "synctest bubble ")
	if !ok {
		return ""
	}
	return rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
}

// goroutine returns the stack of one in the bubble that pick accepts, or "".
func (w *watchdog) goroutine(pick func(head, stack string) bool) string {
	dump := make([]byte, 64<<20)
	for stack := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
		head, _, _ := strings.Cut(stack, "\n")
		if bubble := w.bubble.Load(); bubble != nil && bubbleOf(stack) == *bubble && pick(head, stack) {
			return stack
		}
	}
	return ""
}

// standstill says what keeps virtual time from moving. It moves only when every
// goroutine in the bubble waits on something that is in the bubble too.
func (p *play) standstill() error {
	for _, suspect := range []struct{ state, cause string }{
		{"[IO wait", "the client is waiting on a real socket or file. Make base the Transport of every http.Client that it uses, including any that fetches tokens"},
		{"Mutex.", "the client is waiting for a mutex. Either it has deadlocked, or it holds the mutex across a request or a sleep, which virtual time cannot pass; a channel used as a lock can"},
		{"[run", "the client is in a loop that never waits"},
		{"[", "the client is waiting on something that was made outside its factory, such as a channel. Build all of it inside"},
	} {
		stack := p.goroutine(func(head, _ string) bool {
			return strings.Contains(head, suspect.state) && !strings.Contains(head, "(durable)") && !strings.Contains(head, "[sleep")
		})
		if stack != "" {
			return fmt.Errorf("virtual time stood still for %v: %s.\n\n%s", p.test.Patience, suspect.cause, stack)
		}
	}
	return fmt.Errorf("virtual time stood still for %v; if the machine is only slow, raise Patience", p.test.Patience)
}

func (p *play) deadlock(calls int64) error {
	return fmt.Errorf("%d calls had not returned %v after the scenario ended and their context was cancelled: "+
		"the client has deadlocked, or waits without heeding its context.\n\n%s", calls, grace,
		p.goroutine(func(_, stack string) bool { return strings.Contains(stack, "herdtest.(*play).call(") }))
}
