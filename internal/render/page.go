package render

import (
	_ "embed"
	"encoding/json"
	"io"
	"slices"
	"strings"
)

var (
	//go:embed assets/page.css
	pageStyle string
	//go:embed assets/charts.js
	chartScript string
	//go:embed assets/runcharts.js
	runChartScript string
	//go:embed assets/uplot/uPlot.min.css
	uPlotStyle string
	//go:embed assets/uplot/uPlot.iife.min.js
	uPlotScript string
	//go:embed assets/uplot/LICENSE
	uPlotLicence string
)

// Stylesheet returns the CSS of every herdlab page, in light and dark.
func Stylesheet() string { return uPlotStyle + "\n" + pageStyle }

// Script returns uPlot with its licence, and the chart code, which defines the
// global herdlab. The file assets/herdlab.d.ts describes that.
func Script() string {
	return "/*! uPlot\n" + uPlotLicence + "*/\n" + uPlotScript + "\n" + chartScript + runChartScript
}

// Chart is a Block that only a page shows. Once the page has loaded, it calls
// herdlab.charts[Kind] with an empty element and Data.
type Chart struct {
	Kind string
	// Data must be fit for encoding/json. If it is nil, the chart shares the
	// data of the one before it.
	Data any
}

func (Chart) terminal(Options) string { return "" }
func (Chart) markdown() string        { return "" }

const chartTag = `<div data-chart="`

func (c Chart) html() string {
	// Marshal escapes <, so no string can end the script element.
	data, err := json.Marshal(c.Data)
	if err != nil {
		return Notice{Title: "This chart cannot be drawn", Lines: []string{err.Error()}, Tone: Bad}.html()
	}
	return chartTag + EscapeHTML(c.Kind) + `"><script type="application/json">` + string(data) +
		`</script><noscript><p class="muted">This chart needs JavaScript.</p></noscript></div>`
}

// WriteHTML writes the document as one page, which may load nothing from anywhere.
func (d *Document) WriteHTML(w io.Writer) error {
	body := Group(d.Blocks).html()
	var script string
	if d.Script != "" || strings.Contains(body, chartTag) {
		script = "<script>" + Script() + string(d.Script) + "</script>\n"
	}
	_, err := io.WriteString(w, `<!doctype html>
<html lang="en-GB">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
`+element("title", "", d.Title+" · herdlab")+`
<style>`+Stylesheet()+string(d.Style)+`</style>
</head>
<body>
<main>
<header><p class="brand">herdlab</p>`+element("h1", "", d.Title)+Paragraph{Text: d.Subtitle, Tone: Muted}.html()+`</header>
`+body+`
</main>
`+script+`</body>
</html>
`)
	return err
}

// Columns sets groups of blocks side by side on a wide page, and one after
// another everywhere else.
type Columns [][]Block

func (c Columns) terminal(o Options) string { return Group(slices.Concat(c...)).terminal(o) }
func (c Columns) markdown() string          { return Group(slices.Concat(c...)).markdown() }

func (c Columns) html() string {
	text := `<div class="columns">`
	for _, column := range c {
		text += "<div>" + Group(column).html() + "</div>"
	}
	return text + "</div>"
}
