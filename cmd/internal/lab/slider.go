package lab

import (
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"

	"github.com/herdlab/herdlab/scenarios"
)

// endless is the value of a slider's last stop, where that stands for no limit.
var endless = math.Inf(1)

// slider is one number in a scenario that the playground can change.
type slider struct {
	name, label, group, help string
	// stops are its positions, in rising order.
	stops  []float64
	whole  bool
	format func(float64) string
	// read returns the scenario's own value, or false if it has nothing to change.
	read func(*scenarios.Scenario) (float64, bool)
	set  func(*scenarios.Scenario, float64) error
}

// control is a slider as the page shows it.
type control struct {
	Name  string `json:"name"`
	Label string `json:"label"`
	Group string `json:"group"`
	Help  string `json:"help"`
	// Stops is empty if the slider does not apply.
	Stops []stop `json:"stops"`
	// At is the stop that is chosen, and Home the scenario's own.
	At   int `json:"at"`
	Home int `json:"home"`
}

// stop is a position: its value as the URL spells it, and its text for people.
type stop struct {
	Value string `json:"value"`
	Text  string `json:"text"`
}

// slide moves the sliders that the state names, and returns all the controls.
func slide(s *scenarios.Scenario, state url.Values) ([]control, error) {
	var controls []control
	for _, slider := range sliders {
		c := control{Name: slider.name, Label: slider.label, Group: slider.group, Help: slider.help, Stops: []stop{}}
		if home, applies := slider.read(s); applies {
			value := home
			if state.Has(slider.name) && state.Get(slider.name) != spell(home) {
				var err error
				if value, err = slider.parse(state.Get(slider.name)); err != nil {
					return nil, err
				}
			}
			if value != home {
				if err := slider.set(s, value); err != nil {
					return nil, fmt.Errorf("%s: %w", slider.name, err)
				}
			}
			stops := slices.Compact(slices.Sorted(slices.Values(append([]float64{home, value}, slider.stops...))))
			c.At, c.Home = slices.Index(stops, value), slices.Index(stops, home)
			for _, v := range stops {
				c.Stops = append(c.Stops, stop{spell(v), slider.text(v)})
			}
		}
		controls = append(controls, c)
	}
	return controls, nil
}

const endlessWord = "unlimited"

func spell(v float64) string {
	if v == endless {
		return endlessWord
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}

func (s *slider) text(v float64) string {
	if v == endless {
		return endlessWord
	}
	return s.format(v)
}

// parse reads any number between the slider's ends.
func (s *slider) parse(text string) (float64, error) {
	finite := s.stops
	var orEndless string
	if finite[len(finite)-1] == endless {
		if text == endlessWord {
			return endless, nil
		}
		finite, orEndless = finite[:len(finite)-1], ", or "+endlessWord
	}
	low, high := finite[0], finite[len(finite)-1]
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || !(v >= low && v <= high) || s.whole && v != math.Trunc(v) {
		kind := map[bool]string{true: "whole number", false: "plain number"}[s.whole]
		return 0, fmt.Errorf("%s must be a %s from %s to %s%s, not %.40q", s.name, kind, spell(low), spell(high), orEndless, text)
	}
	return v, nil
}
