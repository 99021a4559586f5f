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
}

// never belongs to no bubble, so a goroutine that waits on it stops virtual time.
var never = make(chan struct{})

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
				if outcome.Store(&err); p.abandoned.Load() {
					<-never // ending now would touch a test that has moved on
				}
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

// dumping keeps parallel tests from restoring each other's setting of the collector.
var dumping sync.Mutex

// stacks returns those of the bubble's goroutines.
func (w *watchdog) stacks() []string {
	// A goroutine leaves its bubble while it helps the collector, and the dump's own
	// buffer would set that off. Turning the collector off also waits for it to end.
	dumping.Lock()
	defer dumping.Unlock()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	dump, bubble := make([]byte, 64<<20), w.bubble.Load()
	return slices.DeleteFunc(strings.Split(string(dump[:runtime.Stack(dump, true)]), "\n\n"), func(stack string) bool {
		return bubble == nil || bubbleOf(stack) != *bubble
	})
}

// causes of a standstill. A busy goroutine comes first, as others may be waiting on it.
var causes = [...]string{
	"the client is in a loop that never waits",
	"the client is waiting on a real socket or file. Make base the Transport of every http.Client that it uses, including any that fetches tokens",
	"the client is waiting on something that was made outside its factory, such as a channel. Build all of it inside",
	"the client is waiting for a mutex. Either it has deadlocked, or it holds the mutex across a request or a sleep, which virtual time cannot pass; a channel used as a lock can",
	"the machine may only be slow. If so, raise Patience",
}

// blame returns the index of the cause that a goroutine's state suggests.
func blame(stack string) int {
	head, _, _ := strings.Cut(stack, "\n")
	in := func(states ...string) bool {
		return slices.ContainsFunc(states, func(state string) bool { return strings.Contains(head, state) })
	}
	switch {
	case in("(durable)", "[sleep"):
		return 4
	case in("Mutex."):
		return 3
	case in("[chan ", "[select", "[sync."):
		return 2
	case in("[IO wait", "[syscall"):
		return 1
	}
	return 0
}

// standstill says what keeps virtual time from moving. It moves only when every
// goroutine in the bubble waits on something that is in the bubble too.
func (p *play) standstill() error {
	cause, culprit := len(causes)-1, ""
	// A busy goroutine may be blocked for an instant, so look more than once.
	for range 3 {
		for _, stack := range p.stacks() {
			if i := blame(stack); i < cause {
				cause, culprit = i, stack
			}
		}
		if cause == 0 {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return fmt.Errorf("virtual time stood still for %v: %s.\n\n%s", p.test.Patience, causes[cause], culprit)
}

func (p *play) deadlock(calls int64) error {
	var culprit string
	for _, stack := range p.stacks() {
		if strings.Contains(stack, "herdtest.(*play).call(") {
			culprit = stack
			break
		}
	}
	return fmt.Errorf("%d calls had not returned %v after the scenario ended and their context was cancelled: "+
		"the client has deadlocked, or waits without heeding its context.\n\n%s", calls, grace, culprit)
}
