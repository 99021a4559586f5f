package results

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Outcome is how a call ended. Every call has exactly one.
type Outcome uint8

// The outcomes.
const (
	OK         Outcome = iota // a real answer within the deadline
	Late                      // a real answer after it
	Degraded                  // a fallback or stale answer
	Rejected                  // refused by the client's own layers
	Failed                    // gave up
	Unfinished                // still in progress when the run ended
	NotSent                   // the harness's fault
	// NumOutcomes is how many there are, so that one can range over them.
	NumOutcomes
)

var outcomeNames = [NumOutcomes]string{"ok", "late", "degraded", "rejected", "failed", "unfinished", "not_sent"}

func (o Outcome) String() string { return outcomeNames[o] }

// MarshalText writes the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads an outcome's name.
func (o *Outcome) UnmarshalText(text []byte) error {
	i := slices.Index(outcomeNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("unknown outcome %q", text)
	}
	*o = Outcome(i)
	return nil
}

// PerOutcome holds one value for each outcome. In JSON it is an object, in the
// order of the outcomes.
type PerOutcome[T any] [NumOutcomes]T

// MarshalJSON writes an object with the outcomes' names as keys.
func (p PerOutcome[T]) MarshalJSON() ([]byte, error) {
	var out []byte
	for i, name := range outcomeNames {
		value, err := json.Marshal(p[i])
		if err != nil {
			return nil, err
		}
		out = fmt.Appendf(out, `,"%s":%s`, name, value)
	}
	out[0] = '{'
	return append(out, '}'), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (p *PerOutcome[T]) UnmarshalJSON(data []byte) error {
	var values map[Outcome]T
	err := json.Unmarshal(data, &values)
	for outcome, value := range values {
		p[outcome] = value
	}
	return err
}
