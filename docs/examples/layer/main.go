// Command layer shows a layer of your own in a stack beside built-in ones.
package main

import (
	"fmt"
	"log"
	"time"

	"github.com/herdlab/herdlab/client"
)

// coolOff refuses every call of an instance while a Retry-After is in force, so
// that one 429 pauses all of them.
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

// printer is a driver that prints what happens. Its provider limits the first attempt.
type printer struct {
	engine *client.Engine
	now    time.Duration
}

func (p *printer) Send(a *client.Attempt) {
	reply := client.Reply{Status: 200}
	if p.now == 0 {
		reply = client.Reply{Status: 429, RetryAfter: 2 * time.Second}
	}
	p.engine.Deliver(p.now, a, reply)
}

func (p *printer) Finish(c *client.Call, r client.Reply) { fmt.Println(c.Data, "ends:", r) }
func (p *printer) Event(e client.Event)                  { fmt.Println(e.Call.Data, e) }
func (p *printer) Drop(*client.Attempt, bool)            {}
func (p *printer) Release(*client.Call)                  {}

func main() {
	retry := client.Default[client.Retry]()
	retry.Jitter = "none"
	strategy := client.Strategy{Name: "polite", Layers: []client.LayerConfig{
		{Retry: retry},
		{Custom: &client.Custom{
			Name:   "cool-off",
			New:    func() client.Layer { return new(coolOff) },
			Traits: &client.Traits{KeepsState: true},
		}},
	}}

	p := new(printer)
	var err error
	if p.engine, err = client.NewEngine(strategy, 1, p); err != nil {
		log.Fatal(err)
	}
	p.engine.Submit(0, &client.Call{Luck: 1, Data: "first"})
	p.engine.Submit(0, &client.Call{Luck: 2, Data: "second"})
	for p.engine.Next() != client.Never {
		p.now = p.engine.Next()
		p.engine.Advance(p.now)
	}
}
