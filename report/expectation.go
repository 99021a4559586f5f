package report

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/results"
)

// Expectation is a condition on one metric, such as
//
//	success >= 99%
//	backoff+jitter: retry_peak <= 0.25 * backoff
//	p95 < 800ms from 10s to 20s
//	mine: success >= none - 2% in every 5s
type Expectation struct {
	// Text is the expectation as written, and Condition the part after the strategy's name.
	Text, Condition string
	// Strategy is empty if the expectation is for every strategy.
	Strategy string
	Metric   *Metric
	// Operator is one of <, <=, >, >=, == and !=.
	Operator string
	// The bound is Amount, plus Factor times the metric of the Other strategy if there is one.
	Amount, Factor float64
	Other          string
	// From and To bound a window. A To of zero is the end of the run.
	From, To time.Duration
	// Every, if set, is the length of the sliding windows that must each pass.
	Every time.Duration
}

const maxExpectation = 1000 // bytes

var (
	symbols         = strings.NewReplacer("≤", "<=", "≥", ">=", "≠", "!=", "×", "*", "−", "-", "–", "-")
	expectationForm = regexp.MustCompile(`^(?:(.*):)?\s*(([^:<>=!≤≥≠]*?)\s*([<>=!≤≥≠]+)\s*(.*))$`)
	clauseStart     = regexp.MustCompile(`(?i)\s(in every|in each|every|between|during|from|after|to|until|before|and|in)\s+([-\d.])`)
	scaledForm      = regexp.MustCompile(`^([\d.]+%?)(?:\s*\*\s*|\s*x\s+|\s+of\s+)(.+)$`)
	scaledAfterForm = regexp.MustCompile(`^(.+?)\s*([*/])\s*([\d.]+%?)$`)
	offsetForm      = regexp.MustCompile(`^(.+?)\s+([-+])\s*([\d.].*)$`)
	startsAsNumber  = regexp.MustCompile(`^[-+]?[\d.]`)
)

// ParseExpectation reads an expectation. Call Check too before a run starts.
func ParseExpectation(text string) (*Expectation, error) {
	if len(text) > maxExpectation {
		return nil, fmt.Errorf("an expectation is longer than the limit of %d bytes", maxExpectation)
	}
	e := &Expectation{Text: strings.TrimSpace(text)}
	if err := e.parse(); err != nil {
		return nil, e.fault(err)
	}
	return e, nil
}

func (e *Expectation) fault(err error) error { return fmt.Errorf("expectation %q: %w", e.Text, err) }

func (e *Expectation) parse() (err error) {
	form := expectationForm.FindStringSubmatch(e.Text)
	if form == nil || form[3] == "" || form[5] == "" {
		return errors.New(`write a metric, a comparison and a value, such as "success >= 99%" or "backoff: p95 < 800ms"`)
	}
	e.Strategy, e.Condition = strings.TrimSpace(form[1]), form[2]
	if e.Metric, err = FindMetric(form[3]); err != nil {
		return err
	}
	switch e.Operator = symbols.Replace(form[4]); e.Operator {
	case "<", "<=", ">", ">=", "==", "!=":
	case "=":
		e.Operator = "=="
	default:
		return fmt.Errorf("unknown comparison %q: choose from <, <=, >, >=, ==, !=", form[4])
	}
	bound, err := e.parseWindow(symbols.Replace(form[5]))
	if err != nil {
		return err
	}
	return e.parseBound(bound)
}

// parseWindow reads the clauses at the end of text, and returns what precedes them.
func (e *Expectation) parseWindow(text string) (string, error) {
	clauses := clauseStart.FindAllStringSubmatchIndex(text, -1)
	given := map[*time.Duration]bool{}
	for _, at := range slices.Backward(clauses) {
		word, value := strings.ToLower(text[at[2]:at[3]]), text[at[4]:]
		text = text[:at[0]]
		parts := map[*time.Duration]string{}
		switch word {
		case "in every", "in each", "every":
			parts[&e.Every] = strings.TrimSuffix(value, " window")
		case "to", "until", "before", "and":
			parts[&e.To] = value
		default:
			from, to, isRange := strings.Cut(strings.Replace(value, "..", "-", 1), "-")
			if parts[&e.From] = from; isRange {
				parts[&e.To] = to
			} else if word != "from" && word != "after" && !given[&e.To] {
				return "", fmt.Errorf(`%q is not a window: write "from 10s to 20s" or "in every 5s"`, word+" "+value)
			}
		}
		for _, field := range []*time.Duration{&e.From, &e.To, &e.Every} {
			part, ok := parts[field]
			if !ok {
				continue
			}
			d, err := settings.ParseDuration(part)
			switch {
			case err != nil:
				return "", err
			case given[field]:
				return "", errors.New("it has two windows: write one expectation for each")
			case d < 0 || d == 0 && field != &e.From:
				return "", errors.New("the window has no length")
			}
			*field, given[field] = d, true
		}
	}
	switch {
	case len(clauses) > 0 && e.Metric.span == nil:
		return "", fmt.Errorf("%s belongs to a whole run, and has no value in a window", e.Metric.Name)
	case e.To != 0 && e.To <= e.From:
		return "", errors.New("the window must end after it starts")
	case e.Every != 0 && e.Every < results.PeakWindow:
		return "", fmt.Errorf("the shortest window is %v", results.PeakWindow)
	}
	return strings.TrimSpace(text), nil
}

func (e *Expectation) parseBound(text string) (err error) {
	amount, amountErr := e.Metric.Unit.parse(text)
	if amountErr == nil {
		e.Amount = amount
		return nil
	}
	if form := offsetForm.FindStringSubmatch(text); form != nil {
		if e.Amount, err = e.Metric.Unit.parse(form[3]); err != nil {
			return err
		}
		if text = form[1]; form[2] == "-" {
			e.Amount = -e.Amount
		}
	}
	e.Other, e.Factor = text, 1
	if form := scaledForm.FindStringSubmatch(text); form != nil {
		e.Other = form[2]
		e.Factor, err = parseFactor(form[1])
	} else if startsAsNumber.MatchString(text) || text == "" {
		return amountErr
	} else if form := scaledAfterForm.FindStringSubmatch(text); form != nil {
		e.Other = form[1]
		if e.Factor, err = parseFactor(form[3]); err == nil && form[2] == "/" {
			e.Factor = 1 / e.Factor
		}
	}
	if e.Other = strings.Trim(e.Other, `"'`); e.Other == "" {
		return amountErr
	}
	return err
}

func parseFactor(text string) (float64, error) {
	digits, percent := strings.CutSuffix(text, "%")
	factor, err := settings.ParseNumber(digits)
	if percent {
		factor /= 100
	}
	if err == nil && factor < 1e-9 {
		err = errors.New("a factor must be more than 0")
	}
	return factor, err
}

// parse reads a value in this unit, as a user writes it.
func (u Unit) parse(text string) (x float64, err error) {
	switch u {
	case Share:
		if x, err = settings.ParseShare(text); x > 1 {
			err = fmt.Errorf("%s is more than 100%%", text)
		}
	case Seconds:
		var d time.Duration
		d, err = settings.ParseDuration(text)
		x = d.Seconds()
	case Rate:
		if x, err = settings.ParseNumber(text); err != nil {
			x, err = settings.ParseRate(text)
		}
	case Ratio:
		x, err = settings.ParseNumber(strings.TrimRight(text, "x*"))
	default:
		x, err = settings.ParseNumber(text)
	}
	if err == nil && x < 0 {
		err = fmt.Errorf("%s is below zero", text)
	}
	return x, err
}

// Check makes sure that the expectation names only the given strategies, and
// that its window lies within a scenario of the given duration. Include the
// strategies that a run leaves out: an expectation on those is skipped.
func (e *Expectation) Check(strategies []string, duration time.Duration) error {
	for _, name := range []string{e.Strategy, e.Other} {
		if name != "" && !slices.Contains(strategies, name) {
			return e.fault(fmt.Errorf("unknown strategy %q: %s", name, settings.Suggest(name, strategies)))
		}
	}
	switch {
	case e.Other != "" && (e.Other == e.Strategy || len(strategies) == 1):
		return e.fault(fmt.Errorf("it compares %q with itself", e.Other))
	case e.From >= duration || e.To > duration:
		return e.fault(fmt.Errorf("the window goes past the scenario's duration of %s", render.Duration(duration)))
	case e.Every > e.end(duration)-e.From:
		return e.fault(fmt.Errorf("no window of %s fits in %s", render.Duration(e.Every), render.Duration(e.end(duration)-e.From)))
	}
	return nil
}

// CheckExpectation reads an expectation and checks it, for a caller that wants
// only the error.
func CheckExpectation(text string, strategies []string, duration time.Duration) error {
	e, err := ParseExpectation(text)
	if err != nil {
		return err
	}
	return e.Check(strategies, duration)
}

func (e *Expectation) windowed() bool { return e.From != 0 || e.To != 0 || e.Every != 0 }

func (e *Expectation) end(duration time.Duration) time.Duration {
	if e.To == 0 {
		return duration
	}
	return e.To
}
