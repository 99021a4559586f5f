package report

import (
	"math"
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/herdlab/herdlab/internal/render"
)

// sparklines draws each panel's load as one line of text, over a ruler that
// shows the windows. The scale is shared. If spikes tower over the usual load it
// is a square root, so that eight heights can show both.
func (d *ChartData) sparklines(width int) render.Block {
	const longestName = 24
	panels := where(d.Panels, func(p panel) bool { return p.Load != nil })
	if len(panels) == 0 || d.Top == 0 {
		return render.List(nil)
	}
	nameWidth, usual := 0, 0.0
	for _, p := range panels {
		nameWidth = max(nameWidth, min(twwidth.Width(p.Name), longestName, width/3))
		usual = max(usual, estimateOf(p.Load.First).mean)
	}
	scale, power := "scale", 1.0
	if d.Top > 8*usual {
		scale, power = "square-root scale", 0.5
	}
	cells := max(width-nameWidth-4, 16) / 8 * 8

	var lines []string
	for _, p := range panels {
		tops, values := p.Load.tops(), make([]float64, cells)
		for i := range values {
			from := i * len(tops) / cells
			values[i] = math.Pow(slices.Max(tops[from:max((i+1)*len(tops)/cells, from+1)])/d.Top, power)
		}
		name := p.Name
		if twwidth.Width(name) > nameWidth {
			name = twwidth.Truncate(name, nameWidth, "…")
		}
		lines = append(lines, name+strings.Repeat(" ", nameWidth-twwidth.Width(name)+2)+render.Sparkline(values, 1))
	}
	lines = append(lines, strings.Repeat(" ", nameWidth+2)+d.ruler(cells))
	return render.Except(render.HTML,
		render.Paragraph{Text: "Attempts over time, on one " + scale + ". A full bar is " + render.Rate(render.Round(d.Top, 2)) + " or more.", Tone: render.Muted},
		render.Code(strings.Join(lines, "\n")),
	)
}

// ruler marks the windows, and names them and the two ends where there is room.
func (d *ChartData) ruler(cells int) string {
	line := []rune(strings.Repeat(" ", cells))
	write := func(at int, text string) bool {
		word := []rune(text)
		if at < 0 || at+len(word) > cells || strings.TrimSpace(string(line[at:at+len(word)])) != "" {
			return false
		}
		copy(line[at:], word)
		return true
	}
	extent := func(w chartWindow) (from, to int) {
		from = min(int(w.From/d.End*float64(cells)), cells)
		return from, min(max(int(math.Ceil(w.To/d.End*float64(cells))), from+1), cells)
	}
	write(cells-len(render.Seconds(d.End)), render.Seconds(d.End))
	for _, w := range d.Windows {
		from, to := extent(w)
		name := []rune(render.Plain(w.Kind))
		spare := to - from - len(name) - 2
		if spare >= 0 && write(from, "└"+strings.Repeat("─", spare/2)+string(name)+strings.Repeat("─", spare-spare/2)+"┘") {
			continue
		}
		marks := strings.Repeat("^", to-from)
		_ = write(from, marks+" "+string(name)+" ") || write(from, marks)
	}
	write(0, "0s ")
	return string(line)
}
