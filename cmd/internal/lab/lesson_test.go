package lab

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios/sim"
)

// trial is a lesson's run, against which a test holds what the lesson says.
type trial struct {
	*testing.T
	*result
}

// of returns a strategy's metric. One that never happens is infinite.
func (t trial) of(strategy string, m *metric.Metric) float64 {
	t.Helper()
	v := m.Of(&t.run.Scenario, t.run.Strategy(strategy))
	if v.State == metric.Never {
		return math.Inf(1)
	}
	if !v.Known() {
		t.Fatalf("%s of %s is %s", m.Name, strategy, v.State)
	}
	return v.Number
}

func (t trial) during(strategy string, m *metric.Metric, from, to time.Duration) float64 {
	return m.Within(t.run.Strategy(strategy), from, to).Number
}

func (t trial) waves(strategy string) bool {
	return slices.ContainsFunc(report.Findings(t.run), func(f report.Finding) bool { return f.Strategy == strategy && f.Kind == results.Waves })
}

// in runs a state of the playground, as a lesson's "try" asks the learner to.
func (t trial) in(state string) trial {
	t.Helper()
	l := testLab(t)
	s := l.arranged(t.T, state).scenario
	result, err := l.runner.run(t.Context(), s, 2, replayRange(s))
	if err != nil {
		t.Fatal(err)
	}
	return trial{t.T, result}
}

func (t trial) holds(claim string, truth bool) {
	t.Helper()
	if !truth {
		t.Errorf("the run does not bear out that %s", claim)
	}
}

func near(a, b, within float64) bool { return math.Abs(a-b) <= within }

var success, load, herd = metric.Success, metric.Amplification, metric.RetryPeak

// claims holds, for each lesson, the start of the choice that its checks prove right,
// and checks of what its prose says in words.
var claims = map[string]struct {
	answer string
	check  func(trial)
}{
	"instant-retry": {"The one that gives up", func(t trial) {
		t.holds("giving up wins by a wide margin", t.of("none", success) > 2*t.of("naive", success))
		t.holds("nearly every call is refused again and again", t.of("naive", load) > 3)
		t.holds("most work is wasted", t.of("naive", metric.WastedWork) > 0.8)
		t.holds("waiting does better", t.in("scenario=lesson-instant-retry&strategy=backoff").of("backoff", success) > t.of("naive", success))
		flaky := t.in("scenario=flaky")
		t.holds("instant retry wins on flaky", flaky.of("naive", success) > max(flaky.of("none", success), flaky.of("backoff+jitter", success)))
	}},
	"waves": {"Fewer than half", func(t trial) {
		first, all := t.of("none", success), t.of("backoff", success)
		t.holds("fewer than half are answered", all < 0.5)
		t.holds("the burst comes back whole", t.waves("backoff") && t.of("backoff", herd) > 0.8*t.of("none", metric.Peak))
		t.holds("each wave gets about as many through as the burst", near(all, 4*first, 0.03))
		t.holds("half the wait only brings the waves sooner", near(t.in("scenario=lesson-waves&base=0.5").of("backoff", success), all, 0.01))
		t.holds("another attempt buys another wave", near(t.in("scenario=lesson-waves&base=0.5&attempts=5").of("backoff", success), all+first, 0.03))
	}},
	"jitter": {"More calls succeed, and it sends fewer", func(t trial) {
		t.holds("more calls succeed", t.of("backoff+jitter", success) > 0.95 && t.of("backoff", success) < 0.5)
		t.holds("it sends fewer attempts", t.of("backoff+jitter", load) < 0.85*t.of("backoff", load))
		t.holds("the waves dissolve", !t.waves("backoff+jitter") && t.of("backoff+jitter", herd) < t.of("backoff", herd)/5)
		t.holds("a little jitter only blurs them", t.waves("little-jitter") && near(t.of("little-jitter", success), 0.7, 0.15))
		t.holds("they form again without jitter", t.in("scenario=lesson-jitter&jitter=0").waves("backoff+jitter"))
	}},
	"starting-gun": {"<code>exact</code>", func(t trial) {
		t.holds("exact loses the most, and then ignore", t.of("exact", success)+0.1 < t.of("ignore", success) && t.of("ignore", success)+0.05 < t.of("then-jitter", success))
		t.holds("the peak is in the provider's first moment back", near(t.during("exact", herd, 8*time.Second, 8100*time.Millisecond), t.of("exact", herd), 1))
		t.holds("the gun fires again", t.during("exact", herd, 9*time.Second, 9100*time.Millisecond) > t.of("exact", herd)/2)
		t.holds("the others form no crowd", max(t.of("ignore", herd), t.of("then-jitter", herd)) < t.of("exact", herd)/10)
		t.holds("only ignore is early", t.of("ignore", metric.EarlyRetries) > 0 && t.of("then-jitter", metric.EarlyRetries)+t.of("exact", metric.EarlyRetries) == 0)
	}},
	"limits": {"The fixed window", func(t trial) {
		token, leaky, sliding := t.of("token-bucket", success), t.of("leaky-bucket", success), t.of("sliding-window", success)
		t.holds("only the fixed window admits it all", t.of("fixed-window", success) == 1 && max(token, leaky) < 0.7)
		t.holds("the sliding window is the strictest", sliding < min(token, leaky))
		t.holds("the buckets admit much the same", near(token, leaky, 0.02))
		t.holds("the leaky bucket makes callers wait", t.of("leaky-bucket", metric.P50) > 10*t.of("token-bucket", metric.P50))
	}},
	"metastable": {"Never", func(t trial) {
		never := func(v metric.Value) bool { return v.State == metric.Never }
		seeds := metric.Recovery.PerSeed(&t.run.Scenario, t.run.Strategy("backoff+jitter"))
		t.holds("it recovers on no seed", len(slices.DeleteFunc(seeds, never)) == 0)
		t.holds("the workers are two thirds busy", near(100/t.run.Scenario.Capacities[0].Rate, 2.0/3, 0.01))
		t.holds("every call makes all its attempts", t.during("backoff+jitter", load, 15*time.Second, 30*time.Second) == 3)
		for _, name := range []string{"none", "budget", "breaker"} {
			t.holds(name+" recovers", t.of(name, metric.Recovery) < 10 && t.of(name, load) < 1.1)
		}
		many := t.in("scenario=lesson-metastable&instances=1000&strategy=budget&strategy=breaker")
		t.holds("many instances undo the budget and the breaker", max(many.of("budget", success), many.of("breaker", success)) < 0.2)
		t.holds("a lower rate recovers", t.in("scenario=lesson-metastable&rate=40").of("backoff+jitter", metric.Recovery) < 20)
	}},
	"lost-responses": {"Both", func(t trial) {
		t.holds("both make duplicates", min(t.of("no-key", metric.Duplicates), t.of("key-per-attempt", metric.Duplicates)) > 50)
		t.holds("one key makes none", t.of("key-per-call", metric.Duplicates) == 0)
		t.holds("success looks alike", t.of("no-key", success) == t.of("key-per-call", success) && t.of("no-key", success) == t.of("key-per-attempt", success))
		none := t.run.Strategy("none").Total()
		t.holds("calls that failed have an account", none.Commits == none.Calls && t.of("none", success) < 0.9)
		t.holds("the replay shows a duplicate", slices.ContainsFunc(t.replay.Tracks[1].Lanes, func(l lane) bool {
			return slices.ContainsFunc(l.Marks, func(m mark) bool { return m.Kind == "duplicate" })
		}))
	}},
	"layers": {"Twenty-seven", func(t trial) {
		const from, to = 2 * time.Second, 4 * time.Second
		t.holds("three layers make 27 attempts", t.during("three-layers", load, from, to) == 27 && t.during("one-layer", load, from, to) == 3)
		t.holds("a good day hides it", t.during("three-layers", load, 0, time.Second) == 1)
		t.holds("budgets hold the load down", t.of("three-budgets", load) < t.of("one-layer", load))
		t.holds("the extra attempts outlast some of the outage", t.of("three-layers", success) > t.of("one-layer", success))
		t.holds("one layer with longer waits would too", t.in("scenario=lesson-layers&base=2").of("one-layer", success) > t.of("three-layers", success))
	}},
}

func TestEachLessonIsTrueToItsRun(t *testing.T) {
	l := testLab(t)
	for _, lesson := range l.lessons {
		t.Run(lesson.Name, func(t *testing.T) {
			t.Parallel()
			claim, ok := claims[lesson.Name]
			right := slices.DeleteFunc(slices.Clone(lesson.Choices), func(c choice) bool { return !c.Right })
			if !ok || len(right) != 1 || !strings.HasPrefix(string(right[0].Text), claim.answer) {
				t.Fatalf("the right choices are %v, and the claims are about %q", right, claim.answer)
			}
			result, err := lesson.run(t.Context(), &runner{newRunner().slots, time.Hour})
			if err != nil {
				t.Fatal(err)
			}
			claim.check(trial{t, result})
			explanation, err := proseFuncs{lesson.scenarios[0], result.run}.fill(lesson.Explanation)
			if err != nil || !strings.Contains(string(explanation[0]), `class="figure"`) {
				t.Errorf("the explanation is %q, with error %v", explanation, err)
			}
			if seeds := enoughSeeds(result.run); seeds != sim.DefaultSeeds {
				t.Errorf("the playground would run %d seeds, and so show other figures", seeds)
			}
		})
	}
}

func TestNoFigureIsTypedIntoALesson(t *testing.T) {
	allowed := regexp.MustCompile(`{{.*?}}|<code>(429|503)`)
	for _, lesson := range testLab(t).lessons {
		prose := slices.Concat(lesson.Situation, lesson.Explanation, []string{lesson.About, lesson.Rule, string(lesson.Question), string(lesson.Try)})
		for _, c := range lesson.Choices {
			prose = append(prose, string(c.Text), c.Why)
		}
		for _, text := range prose {
			if strings.ContainsAny(allowed.ReplaceAllString(text, ""), "0123456789") {
				t.Errorf("%s: %s", lesson.Name, text)
			}
		}
	}
}
