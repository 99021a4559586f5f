package chart

import (
	"math"
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/render"
)

// Sparklines draws each panel's load as one line of text, over a ruler that shows
// the windows. The scale is shared. If spikes are far above the usual load it is
// a square root, so that eight heights can show both.
func (d *Data) Sparklines() render.Block { return render.Fitted(d.sparklines) }

func (d *Data) sparklines(width int) render.Block {
	const longestName = 24
	if d.Top == 0 {
		return nil
	}
	panels := slices.DeleteFunc(slices.Clone(d.Panels), func(p Panel) bool { return p.Load == nil })
	var nameWidth int
	var usual float64
	for _, p := range panels {
		nameWidth = max(nameWidth, min(twwidth.Width(p.Name), longestName, width/3))
		usual = max(usual, metric.EstimateOf(p.Load.First).Mean)
	}
	scale, power := "scale", 1.0
	if d.Top > 8*usual {
		scale, power = "square-root scale", 0.5
	}
	cells := max(width-nameWidth-4, 16) / 8 * 8

	var lines []string
	for _, p := range panels {
		heights := p.Load.heights()
		values := make([]float64, cells)
		for i := range values {
			from := i * len(heights) / cells
			to := max((i+1)*len(heights)/cells, from+1)
			values[i] = math.Pow(slices.Max(heights[from:to])/d.Top, power)
		}
		name := p.Name
		if twwidth.Width(name) > nameWidth {
			name = twwidth.Truncate(name, nameWidth, "…")
		}
		lines = append(lines, name+strings.Repeat(" ", nameWidth-twwidth.Width(name)+2)+render.Sparkline(values, 1))
	}
	lines = append(lines, strings.Repeat(" ", nameWidth+2)+d.ruler(cells))
	return render.Group{
		render.Paragraph{Text: "Attempts over time, on one " + scale + ". A full bar is " + render.Rate(render.Round(d.Top, 2)) + " or more.", Tone: render.Muted},
		render.Code(strings.Join(lines, "\n")),
	}
}

// ruler marks the windows, and names them and the two ends where there is room.
func (d *Data) ruler(cells int) string {
	line := []rune(strings.Repeat(" ", cells))
	write := func(at int, text string) bool {
		word := []rune(text)
		if at < 0 || at+len(word) > cells || strings.TrimSpace(string(line[at:at+len(word)])) != "" {
			return false
		}
		copy(line[at:], word)
		return true
	}
	write(cells-len(render.Seconds(d.End)), render.Seconds(d.End))
	for _, w := range d.Windows {
		from := min(int(w.From/d.End*float64(cells)), cells)
		to := min(max(int(math.Ceil(w.To/d.End*float64(cells))), from+1), cells)
		name := []rune(render.Plain(w.Kind))
		spare := to - from - len(name) - 2
		if spare >= 0 && write(from, "└"+strings.Repeat("─", spare/2)+string(name)+strings.Repeat("─", spare-spare/2)+"┘") {
			continue
		}
		marks := strings.Repeat("^", to-from)
		if !write(from, marks+" "+string(name)+" ") {
			write(from, marks)
		}
	}
	write(0, "0s ")
	return string(line)
}
