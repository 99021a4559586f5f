package herdtest

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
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
	recording atomic.Bool // controls may be being simulated, which takes no virtual time
}

// never belongs to no bubble, so a goroutine that waits on it stops virtual time.
var never = make(chan struct{})

func (w *watchdog) beat() { w.virtual.Store(time.Now().UnixNano()) }

// runInBubble runs the trial in virtual time, and gives up on it if that stands still.
func (t *trial) runInBubble(test *testing.T) error {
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
		synctest.Test(test, func(*testing.T) {
			err := errors.New("the client's factory ended the test")
			defer func() {
				if failure := recover(); failure != nil {
					err = fmt.Errorf("the client's factory panicked: %v\n\n%s", failure, debug.Stack())
				}
				outcome.Store(&err)
				if t.abandoned.Load() {
					<-never // the test has gone on, and synctest must not report to it
				}
			}()
			t.bubble.Store(new(bubbleOf(string(debug.Stack()))))
			err = t.run()
		})
	}()

	// Checks are counted in place of time, so that suspending the machine fails no test.
	const checks = 20
	ticker := time.NewTicker(max(t.test.Patience/checks, time.Millisecond))
	defer ticker.Stop()
	var last int64
	for still := 0; still < checks; still++ {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
		}
		if now := t.virtual.Load(); now != last || t.recording.Load() {
			last, still = now, 0
		}
	}
	defer t.abandoned.Store(true)
	return t.standstillError()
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

// dumping keeps parallel tests from restoring each other's setting of the collector.
var dumping sync.Mutex

// stacks returns those of the bubble's goroutines.
func (w *watchdog) stacks() []string {
	// A goroutine leaves its bubble while it helps the collector, and the dump's own
	// buffer would set that off. Turning the collector off also waits for it to end.
	dumping.Lock()
	defer dumping.Unlock()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	dump := make([]byte, 64<<20)
	all := strings.Split(string(dump[:runtime.Stack(dump, true)]), "\n\n")
	bubble := w.bubble.Load()
	return slices.DeleteFunc(all, func(stack string) bool {
		return bubble == nil || bubbleOf(stack) != *bubble
	})
}

// The causes of a standstill, likeliest first: others may be waiting on a busy goroutine.
const (
	busyLoop = iota
	realIO
	outsideBubble
	heldMutex
	slowMachine
)

var causes = [...]string{
	busyLoop:      "the client is in a loop that never waits",
	realIO:        "the client is waiting on a real socket or file. Make base the Transport of every http.Client that it uses, including any that fetches tokens",
	outsideBubble: "the client is waiting on something that was made outside its factory, such as a channel. Build all of it inside",
	heldMutex:     "the client is waiting for a mutex. Either it has deadlocked, or it holds the mutex across a request or a sleep, which virtual time cannot pass; a channel used as a lock can",
	slowMachine:   "the machine may only be slow. If so, raise Patience",
}

// causeOf returns the cause that a goroutine's state suggests.
func causeOf(stack string) int {
	head, _, _ := strings.Cut(stack, "\n")
	in := func(states ...string) bool {
		return slices.ContainsFunc(states, func(state string) bool { return strings.Contains(head, state) })
	}
	switch {
	case in("(durable)", "[sleep"):
		return slowMachine
	case in("Mutex."):
		return heldMutex
	case in("[chan ", "[select", "[sync."):
		return outsideBubble
	case in("[IO wait", "[syscall"):
		return realIO
	}
	return busyLoop
}

// standstillError says what keeps virtual time from moving. It moves only when every
// goroutine in the bubble waits on something that is in the bubble too.
func (t *trial) standstillError() error {
	cause, example := slowMachine, ""
	// A busy goroutine may be blocked for an instant, so look more than once.
	for range 3 {
		for _, stack := range t.stacks() {
			if i := causeOf(stack); i < cause {
				cause, example = i, stack
			}
		}
		if cause == busyLoop {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return fmt.Errorf("virtual time stood still for %v: %s.\n\n%s", t.test.Patience, causes[cause], example)
}

// deadlockError shows one of the calls that never returned.
func (t *trial) deadlockError(calls int64) error {
	var example string
	for _, stack := range t.stacks() {
		if strings.Contains(stack, "herdtest.(*trial).call(") {
			example = stack
			break
		}
	}
	return fmt.Errorf("%d calls had not returned %v after the scenario ended and their context was cancelled: "+
		"the client has deadlocked, or waits without heeding its context.\n\n%s", calls, grace, example)
}
