package metric

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
)

// Unit is what a metric is measured in.
type Unit uint8

// The units.
const (
	Count   Unit = iota
	Share        // from 0 to 1
	Ratio        // attempts per call
	Rate         // per second
	Seconds      // a time
)

var formatters = [...]func(float64) string{
	Count: render.Number, Share: render.Percent, Ratio: render.Ratio, Rate: render.Rate, Seconds: render.Seconds,
}

// Format writes a number in this unit for people.
func (u Unit) Format(x float64) string { return formatters[u](x) }

// FormatGap writes the size of a difference. That between shares is in points.
func (u Unit) FormatGap(x float64) string {
	if u == Share {
		return render.Number(math.Abs(x)*100) + " points"
	}
	return u.Format(math.Abs(x))
}

// FormatChange writes a difference with its sign.
func (u Unit) FormatChange(x float64) string {
	if x < 0 {
		return "−" + u.FormatGap(x)
	}
	return "+" + u.FormatGap(x)
}

// Cell returns a value in this unit as a cell of a table.
func (u Unit) Cell(v Value) render.Cell {
	switch v.State {
	case Known:
		return render.Cell{Text: u.Format(v.Number), Number: &v.Number}
	case Never:
		return render.Cell{Text: v.State.String(), Tone: render.Bad}
	}
	return render.Cell{Text: v.State.String(), Tone: render.Muted}
}

// FormatInterval writes the interval of a difference, or nothing.
func (u Unit) FormatInterval(i *Interval) string {
	if i == nil || i.Low == i.High {
		return ""
	}
	return strings.TrimSuffix(u.FormatChange(i.Low.Number), " points") + " to " + u.FormatChange(i.High.Number)
}

// Parse reads a value in this unit, as a user writes it.
func (u Unit) Parse(text string) (x float64, err error) {
	switch u {
	case Share:
		x, err = settings.ParseShare(text)
		if x > 1 {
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
		x, err = settings.ParseNumber(strings.TrimRight(text, "x*×"))
	default:
		x, err = settings.ParseNumber(text)
	}
	if err == nil && x < 0 {
		err = fmt.Errorf("%s is below zero", text)
	}
	return x, err
}
