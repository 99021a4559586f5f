package fakeprovider

import (
	"fmt"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// Describe returns a few plain sentences that say what the provider does.
func (c *Config) Describe() []string {
	lines := []string{c.describeService()}
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if c.Network != nil {
		say("The network takes %s each way.", c.Network.describe())
	}
	for i := range c.Limits {
		say("%s", c.describeLimit(&c.Limits[i]))
	}
	for i := range c.Faults {
		say("%s", c.describeFault(&c.Faults[i]))
	}
	if g := c.Congestion; g != nil {
		say("Latency grows by %s%% for each attempt in hand beyond %d, up to %s times.", number(g.Growth*100), g.Above, number(g.Max))
	}
	if c.RejectionCost > 0 {
		say("Each rejection takes a worker %v.", span(c.RejectionCost))
	}
	if c.DropAbandoned {
		say("Work stops when its client gives up.")
	} else if c.Workers > 0 {
		say("Work goes on after its client has given up.")
	}
	if c.Answers.Invalid > 0 {
		say("%s%% of addresses are invalid.", number(c.Answers.Invalid*100))
	}
	if c.Answers.Unknown > 0 {
		say("%s%% of answers are unknown.", number(c.Answers.Unknown*100))
	}
	if keys := c.Idempotency.Keys; keys == KeysRequired || keys == KeysIgnored {
		say("An Idempotency-Key on a write is %s.", keys)
	}
	if c.Contention {
		say("A write fails with 409 if another commits while it runs.")
	}
	return lines
}

func (d *Delay) describe() string {
	switch d.Dist {
	case Exponential:
		return fmt.Sprintf("%v on average (exponential)", span(d.Mean))
	case Lognormal:
		return fmt.Sprintf("%v at the median and %v at p99 (lognormal)", span(d.P50), span(d.P99))
	case Normal:
		return fmt.Sprintf("%v ± %v (normal)", span(d.Mean), span(d.SD))
	case Uniform:
		return fmt.Sprintf("%v to %v (uniform)", span(d.Min), span(d.Max))
	default:
		return span(d.Mean)
	}
}

func span(d time.Duration) string { return settings.FormatDuration(d) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (c *Config) describeService() string {
	text := "An answer takes " + c.Latency.describe()
	switch {
	case c.Workers <= 0:
		return text + ", with no limit on workers."
	case c.Queue < 0:
		return text + ", with " + count(c.Workers, "worker") + " and an unlimited queue."
	case c.Queue == 0:
		return text + ", with " + count(c.Workers, "worker") + " and no queue; the rest get 503."
	}
	return fmt.Sprintf("%s, with %s and a queue of %d; the rest get 503.", text, count(c.Workers, "worker"), c.Queue)
}

func (l *Limit) describeSize(s Size) string {
	switch l.Algorithm {
	case LeakyBucket:
		return fmt.Sprintf("%s/s with a burst of %d", number(s.Rate), l.atOnce(s)-1)
	case FixedWindow, SlidingWindow:
		return fmt.Sprintf("%s in %v", count(*s.Limit, "attempt"), span(s.Window))
	case Concurrency:
		return count(*s.Limit, "attempt") + " at once"
	default:
		return fmt.Sprintf("%s/s with a burst of %d", number(s.Rate), l.atOnce(s))
	}
}

func (c *Config) describeLimit(l *Limit) string {
	name := strings.ReplaceAll(string(l.Algorithm), "-", " ")
	switch l.Algorithm {
	case "":
		name = "token bucket"
	case Concurrency:
		name += " limit"
	default:
	}
	if l.Only == Reads || l.Only == Writes {
		name += " on " + string(l.Only)
	}
	text := "A " + name + " admits " + l.describeSize(l.Size)
	if l.keyed() {
		text += " for each " + l.Per.words()
	}
	for _, tier := range l.Tiers {
		text += fmt.Sprintf(" (%s: %s)", strings.TrimSpace(tier.Name+" tier"), l.describeSize(tier.over(l.Size)))
	}
	if l.Counter == PerReplica && c.Replicas > 1 {
		text += fmt.Sprintf(" on each of %d replicas", c.Replicas)
	}
	if l.Algorithm == LeakyBucket && l.Delay != NoDelay && l.Delay < l.atOnce(l.Size)-1 {
		text += ", holding the burst back to that rate"
	}
	return fmt.Sprintf("%s; the rest get %d%s.", text, l.status(), c.RetryAfter.describe("a computed Retry-After"))
}

// describe returns a phrase such as " with a Retry-After of 2s".
func (r *RetryAfter) describe(computed string) string {
	form := ""
	if r.Form != Seconds && r.Form != "" {
		form = ", as a date"
	}
	switch {
	case r.Literal != "":
		return fmt.Sprintf(" with a Retry-After of %q", r.Literal)
	case r.Wait == NoRetryAfter:
		return " with no Retry-After"
	case r.Wait == Computed:
		return " with " + computed + form
	}
	return fmt.Sprintf(" with a Retry-After of %v%s", span(ceilSecond(r.Wait)), form)
}

func (c *Config) describeFault(f *Fault) string {
	var parts []string
	switch {
	case f.To != nil:
		parts = append(parts, fmt.Sprintf("from %v to %v", span(f.From), span(*f.To)))
	case f.From > 0:
		parts = append(parts, fmt.Sprintf("from %v on", span(f.From)))
	}
	if f.Every > 0 {
		parts = append(parts, fmt.Sprintf("for %v in every %v", span(f.For), span(f.Every)))
	}
	text := strings.Join(append(parts, f.describeTargets()+" "+c.describeEffect(f)+"."), ", ")
	return strings.ToUpper(text[:1]) + text[1:]
}

func (f *Fault) describeTargets() string {
	noun := "attempt"
	if f.Only == Reads || f.Only == Writes {
		noun = strings.TrimSuffix(string(f.Only), "s")
	} else if f.Per == PerCall && f.Share != nil && f.First == nil {
		noun = "call"
	}
	text := noun + "s"
	switch {
	case f.First != nil && f.After == 0 && *f.First != 1:
		text = "the first " + count(*f.First, noun)
	case f.First != nil:
		text = fmt.Sprintf("%ss %d to %d", noun, f.After+1, f.After+*f.First)
	case f.After > 0:
		text += fmt.Sprintf(" from number %d on", f.After+1)
	case f.Share == nil:
		text = "all " + text
	}
	if f.Share != nil {
		text = number(*f.Share*100) + "% of " + text
	}
	return text
}

func (c *Config) describeEffect(f *Fault) string {
	switch f.Kind {
	case Stall:
		if f.To == nil && f.Every == 0 {
			return "are held for ever"
		}
		return "are held, and then arrive together"
	case Slowdown:
		var how []string
		if f.Factor != 0 {
			how = append(how, number(f.Factor)+" times as long")
		}
		if f.Extra != nil {
			how = append(how, "an extra "+f.Extra.describe())
		}
		return "take " + strings.Join(how, " and ")
	case Truncate:
		return "get only half of their body"
	case Dribble:
		return fmt.Sprintf("get their body over %v", span(f.Over))
	case LostResponse:
		return "are carried out but " + c.describeFailure(f)
	default:
		return c.describeFailure(f)
	}
}

func (c *Config) describeFailure(f *Fault) string {
	switch f.mode() {
	case Refused:
		return "are refused a connection"
	case Unreachable:
		return "hang while connecting"
	case Reset:
		return "have their connection reset"
	case Silent:
		return "are never answered"
	default:
	}
	text := fmt.Sprintf("get %d", f.status())
	computed := "a Retry-After of 1s"
	if f.Kind == Outage && (f.To != nil || f.Every > 0) {
		computed = "a Retry-After that points at the end"
	}
	if retryAfter := f.retryAfter(&c.RetryAfter); retryAfter != nil {
		text += retryAfter.describe(computed)
	}
	return text
}
