package live

// Counts returns how many requests were asked for, written and answered.
func (p *Pool) Counts() [3]int64 {
	return [3]int64{p.requests.Load(), p.written.Load(), p.answered.Load()}
}
