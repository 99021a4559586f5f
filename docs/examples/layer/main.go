// Command layer shows a layer of your own in a stack beside built-in ones.
package main

import (
	"fmt"
	"log"
	"time"

	"github.com/herdlab/herdlab/client"
)

// coolOff refuses every call of an instance while a Retry-After is in force, so
// that one 429 speaks for all of them.
type coolOff struct {
	client.Passthrough
	until time.Duration
}

func (c *coolOff) Start(f *client.Frame) {
	if f.Now() < c.until {
		f.Reject("the provider asked for a pause")
		return
	}
	f.Call()
}

func (c *coolOff) Reply(f *client.Frame, r client.Reply) {
	c.until = max(c.until, f.Now()+min(r.RetryAfter, time.Minute))
	f.Return(r)
}

// story is a driver that prints what happens. Its provider limits the first attempt.
type story struct {
	engine *client.Engine
	now    time.Duration
}

func (s *story) Send(a *client.Attempt) {
	reply := client.Reply{Status: 200}
	if s.now == 0 {
		reply = client.Reply{Status: 429, RetryAfter: 2 * time.Second}
	}
	s.engine.Deliver(s.now, a, reply)
}

func (s *story) Finish(c *client.Call, r client.Reply) { fmt.Println(c.Data, "ends:", r) }
func (s *story) Event(e client.Event)                  { fmt.Println(e.Call.Data, e) }
func (s *story) Drop(*client.Attempt, bool)            {}
func (s *story) Release(*client.Call)                  {}

func main() {
	retry := client.Default[client.Retry]()
	retry.Jitter = "none"
	strategy := client.Strategy{Name: "polite", Layers: []client.LayerConfig{
		{Retry: retry},
		{Custom: &client.Custom{Name: "cool-off", New: func() client.Layer { return new(coolOff) }}},
	}}

	s := new(story)
	var err error
	if s.engine, err = client.NewEngine(strategy, 1, s); err != nil {
		log.Fatal(err)
	}
	s.engine.Submit(0, &client.Call{Luck: 1, Data: "first"})
	s.engine.Submit(0, &client.Call{Luck: 2, Data: "second"})
	for s.engine.Next() != client.Never {
		s.now = s.engine.Next()
		s.engine.Advance(s.now)
	}
}
