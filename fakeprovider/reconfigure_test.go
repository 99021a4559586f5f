package fakeprovider_test

import "testing"

func TestReconfigureEndsAStall(t *testing.T) {
	r := faulty(t, "{kind: stall}")
	trips := r.reads(2, 0, sec)
	r.Reconfigure(5*sec, load(t, "latency: 1s, workers: 1"))
	r.expect("200@6s 200@7s", trips...)
}

func TestReconfigurePutsNewWorkersToWork(t *testing.T) {
	r := newRig(t, "latency: 1s, workers: 1")
	trips := r.reads(3, 0, 0)
	r.Reconfigure(100*ms, load(t, "latency: 10ms, workers: 3"))
	r.expect("200@1s 200@110ms 200@110ms", trips...)
}

func TestReconfigureKeepsWhatDidNotChange(t *testing.T) {
	const rules = "limits: [{rate: 1/min}], faults: [{kind: outage, first: 1}]"
	r := newRig(t, rules)
	trips := r.reads(2, 0, 0)
	r.Reconfigure(0, load(t, "latency: 1s, "+rules))
	trips = append(trips, r.read(0))
	r.Reconfigure(0, load(t, "limits: [{rate: 2/min}]"))
	r.expect("503@0s 200@20ms 429@0s 200@20ms", append(trips, r.read(0))...)
}

func TestRestartMovesTheTimeline(t *testing.T) {
	r := newRig(t, "latency: 0s, limits: [{algorithm: fixed-window, limit: 1, window: 2s}], faults: [{kind: outage, to: 1s}]")
	r.Restart(0, 2500*ms)
	r.expect("200@0s 200@1s 429@2s 503@3s 200@4s 200@5s 429@6s", r.reads(7, 0, sec)...)
}
