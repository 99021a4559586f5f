package fakeprovider

import "time"

// Kind is a kind of fault.
type Kind string

// The kinds of fault. The last three strike after the work is done.
const (
	Outage       Kind = "outage"        // attempts fail at once, in the way that Mode says
	Status       Kind = "status"        // attempts get a status at once
	Stall        Kind = "stall"         // attempts are held, then all arrive together
	Slowdown     Kind = "slowdown"      // service takes longer
	Truncate     Kind = "truncate"      // the connection closes half-way through the body
	Dribble      Kind = "dribble"       // the body arrives slowly
	LostResponse Kind = "lost-response" // the response is lost, in the way that Mode says
)

// Mode is how an outage or a lost response looks to the client.
type Mode string

// The modes. Refused and Unreachable are for outages only, and strike every attempt.
const (
	AutoMode    Mode = "auto"        // AsStatus for an outage, Reset for a lost response
	AsStatus    Mode = "status"      // an error response
	Refused     Mode = "refused"     // nothing listens on the port
	Unreachable Mode = "unreachable" // connecting hangs
	Reset       Mode = "reset"       // the request is read and the connection reset
	Silent      Mode = "silent"      // the request is read and never answered
)

// Unit is what a fault's share is a share of.
type Unit string

// The units.
const (
	PerAttempt Unit = "attempt"
	PerCall    Unit = "call"
)

// Fault is one thing that goes wrong. With only Kind set it strikes every
// attempt, for ever.
type Fault struct {
	Kind Kind   `yaml:"kind" required:"true" enum:"outage,status,stall,slowdown,truncate,dribble,lost-response" doc:"What goes wrong."`
	Name string `yaml:"name" doc:"Its label in reports."`

	From  time.Duration  `yaml:"from" doc:"When it starts."`
	To    *time.Duration `yaml:"to" doc:"When it ends; by default it never does."`
	Every time.Duration  `yaml:"every" doc:"Makes it flap: it comes back this often between from and to."`
	For   time.Duration  `yaml:"for" doc:"With every: how long it lasts each time."`

	Share *float64 `yaml:"share" unit:"share" doc:"The share that it strikes; by default all."`
	Per   Unit     `yaml:"per" enum:"attempt,call" doc:"Draw the share for each attempt, or once for each call so that no retry can help."`
	Only  Traffic  `yaml:"only" enum:"all,reads,writes" doc:"Strike only reads, or only writes."`
	After int      `yaml:"after" doc:"Spare this many of the attempts that arrive while it is on."`
	First *int     `yaml:"first" doc:"Strike only this many attempts, after those spared."`

	Mode       Mode          `yaml:"mode" enum:"auto,status,refused,unreachable,reset,silent" doc:"How an outage or a lost response looks. By default an outage is a status and a lost response is a reset."`
	Status     int           `yaml:"status" words:"auto=0" min:"200" max:"599" doc:"The status to send: by default 503 for an outage and 504 for a lost response."`
	RetryAfter *RetryAfter   `yaml:"retry_after" doc:"The Retry-After sent with the status. By default a 429 follows the provider's setting and other statuses have none."`
	Factor     float64       `yaml:"factor" min:"0.001" max:"1000000" doc:"Slowdown: multiplies the service time."`
	Extra      *Delay        `yaml:"extra" doc:"Slowdown: added to the service time; a duration or a distribution."`
	Over       time.Duration `yaml:"over" max:"24h" doc:"Dribble: how long the body takes to arrive."`
}

// SetDefaults makes f strike each attempt.
func (f *Fault) SetDefaults() { *f = Fault{Per: PerAttempt, Only: All, Mode: AutoMode} }

// mode returns how the fault ends an attempt, or "" if it is not that kind.
func (f *Fault) mode() Mode {
	switch {
	case f.Kind != Outage && f.Kind != Status && f.Kind != LostResponse:
		return ""
	case f.Mode != AutoMode && f.Mode != "":
		return f.Mode
	case f.Kind == LostResponse && f.Status == 0:
		return Reset
	}
	return AsStatus
}

// ClosesPort reports whether the fault stops connections from being made, so
// that the provider cannot count the attempts that it strikes.
func (f *Fault) ClosesPort() bool { return f.Mode == Refused || f.Mode == Unreachable }

func (f *Fault) status() int {
	switch {
	case f.Status != 0:
		return f.Status
	case f.Kind == LostResponse:
		return statusGatewayTime
	}
	return statusUnavailable
}

// retryAfter returns the setting for the fault's Retry-After, or nil if it sends none.
func (f *Fault) retryAfter(providers *RetryAfter) *RetryAfter {
	if f.RetryAfter == nil && f.status() == statusTooMany {
		return providers
	}
	return f.RetryAfter
}

func (f *Fault) end() time.Duration {
	if f.To == nil {
		return Never
	}
	return *f.To
}

// At reports whether the fault is on at t on the timeline, and when that next changes.
func (f *Fault) At(t time.Duration) (on bool, until time.Duration) {
	end := f.end()
	switch {
	case t < f.From:
		return false, f.From
	case t >= end:
		return false, Never
	case f.Every == 0:
		return true, end
	}
	start := t - (t-f.From)%f.Every
	if t < start+f.For {
		return true, min(start+f.For, end)
	}
	if start+f.Every >= end {
		return false, Never
	}
	return false, start + f.Every
}
