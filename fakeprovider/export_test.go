package fakeprovider

import "fmt"

// Leak describes whatever an idle provider still holds.
func (p *Provider) Leak() string {
	slots := 0
	if p.limits != nil {
		for _, l := range p.limits.each {
			if l.base.method == concurrency {
				slots += l.common.used * l.common.used
				for _, c := range l.counters {
					slots += c.used * c.used
				}
			}
		}
	}
	held := [...]int{p.pending, p.busy, p.queue.len, p.rejections.len, p.unanswered.len, len(p.writes.running), slots}
	if held == [len(held)]int{} && p.Next() == Never {
		return ""
	}
	return fmt.Sprintf("pending, busy, queued, rejections, unanswered, keys, slots: %v; next event at %v", held, p.Next())
}
