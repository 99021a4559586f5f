package live

import (
	"github.com/herdlab/herdlab/internal/realtime"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// Trial is the schedule and the record of one strategy on one seed, for a driver
// of your own. It is safe for concurrent use.
//
// A driver takes each call from Next, or has [Trial.Attack] do so. It reports
// Started, then Send and Receive for each attempt, then End and Release. The
// method Clients returns [Clients] that report all of this themselves. Finish
// returns the record.
type Trial struct{ *realtime.Trial }

type (
	// TrialOptions give a Trial its seed, what it can observe, and its time zero.
	TrialOptions = realtime.TrialOptions
	// Call is one arrival of a Trial.
	Call = realtime.Call
	// Clients make a Trial's calls through a strategy's transport.
	Clients = realtime.Clients
	// Result is a finished Trial's record, and the problems that make it invalid.
	Result = realtime.Result
)

// SocketGrain is the TrialOptions.Grain for a trial on sockets.
const SocketGrain = realtime.SocketGrain

// NewTrial returns a trial of s. The description is that of the run.
func NewTrial(s *scenarios.Scenario, description *results.Scenario, options TrialOptions) *Trial {
	return &Trial{realtime.NewTrial(s, description, options)}
}
