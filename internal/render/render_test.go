package render_test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/herdlab/herdlab/internal/render"
)

func TestEscapesAndNumbers(t *testing.T) {
	for _, test := range [][2]string{
		{render.Plain("a\x1b[2J\r\nb\u202e\u009bé"), `a\x1b[2J\r\nb\u202e\u009bé`},
		{render.EscapeMarkdown("retry_peak of backoff+jitter"), "retry_peak of backoff+jitter"},
		{render.EscapeMarkdown("_a_ *b* `c` | <i> ![x](y)"), "\\_a\\_ \\*b\\* \\`c\\` \\| &lt;i&gt; !\\[x\\](y)"},
		{render.EscapeMarkdown("1. # @all"), `1\. \# @&#8288;all`},
		{render.EscapeMarkdown("1.5s"), "1.5s"},
		{render.EscapeMarkdown("---"), `\---`},
		{render.EscapeHTML(`<a href="x">`), "&lt;a href=&#34;x&#34;&gt;"},
		{render.EscapeCSV(" =1+1"), "' =1+1"},
		{render.EscapeCSV("backoff+jitter"), "backoff+jitter"},
		{render.Percent(0.7321), "73.2%"},
		{render.Percent(0.99996), "99.996%"},
		{render.Percent(0.0002), "0.02%"},
		{render.Percent(1), "100%"},
		{render.Number(-123456.7), "-123,457"},
		{render.Number(99.96), "100"},
		{render.Number(0.0512), "0.051"},
		{render.Rate(3592.4), "3,592/s"},
		{render.Seconds(0.0021), "2.1ms"},
		{render.Seconds(0.9996), "1s"},
		{render.Seconds(86400), "24h"},
		{render.Exact(0.1 + 0.2), "0.3"},
		{render.Plural(3, "retry") + render.Plural(2, "key"), "3 retries2 keys"},
		{render.Sparkline([]float64{0, 0.01, 4, 8, 99}, 8), " ▁▄██"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %s, want %s", test[0], test[1])
		}
	}
}

// colours matches a colour code, with any padding if it ends a line.
var colours = regexp.MustCompile(` *\x1b\[0m(\n)|\x1b\[\d+m`)

func TestATableFitsAnyWidthAndLosesNothing(t *testing.T) {
	table := &render.Table{Columns: []render.Column{{Title: "name"}}}
	row := []render.Cell{{Text: strings.Repeat("x", 70), Tone: render.Bad}}
	for i := range 12 {
		table.Columns = append(table.Columns, render.Column{Title: "a_long_title", Right: true})
		row = append(row, render.Cell{Text: fmt.Sprintf("<%d>", i)})
	}
	table.Add(row...)
	document := render.Document{Blocks: []render.Block{table}}
	for _, width := range []int{40, 80, 100, 300} {
		text := document.Terminal(render.Options{Width: width})
		for line := range strings.Lines(text) {
			if utf8.RuneCountInString(line)-1 > width {
				t.Errorf("wider than %d: %s", width, line)
			}
		}
		if strings.Count(text, "<") != 12 || strings.Count(text, "x")%70 != 0 {
			t.Errorf("something is missing at width %d:\n%s", width, text)
		}
		coloured := document.Terminal(render.Options{Width: width, Colour: true})
		if plain := colours.ReplaceAllString(coloured, "$1"); plain != text || coloured == text {
			t.Errorf("colour should change nothing else:\n%s", coloured)
		}
	}
}

func TestCodeCannotCloseItsFence(t *testing.T) {
	document := render.Document{Blocks: []render.Block{render.Code("```\n# text")}}
	if got := document.Markdown(); !strings.HasSuffix(got, "````text\n```\n# text\n````\n") {
		t.Error(got)
	}
}

func TestJUnitCountsItsCases(t *testing.T) {
	var out bytes.Buffer
	err := render.WriteJUnit(&out, []render.Suite{{Name: "s", Cases: []render.Case{
		{Name: "a"}, {Name: "b\x00]]>", Failure: "p95 < 1s"}, {Name: "c", Skipped: "left out"},
	}}})
	var read struct {
		Tests    int      `xml:"tests,attr"`
		Failures int      `xml:"failures,attr"`
		Skipped  int      `xml:"skipped,attr"`
		Reasons  []string `xml:"testsuite>testcase>failure"`
	}
	if err != nil || xml.Unmarshal(out.Bytes(), &read) != nil || fmt.Sprint(read) != "{3 1 1 [p95 < 1s]}" {
		t.Errorf("%v, %v:\n%s", err, read, &out)
	}
}

func ExampleDocument() {
	table := &render.Table{Columns: []render.Column{{Title: "strategy"}, {Title: "success", Right: true}}}
	table.Add(render.Cell{Text: "backoff"}, render.Cell{Text: render.Percent(0.732), Number: new(0.732)})
	document := render.Document{Title: "Results", Blocks: []render.Block{table}}
	fmt.Println(document.Terminal(render.Options{}))
	if err := table.WriteCSV(os.Stdout); err != nil {
		panic(err)
	}
	// Output:
	// Results
	//
	// strategy  success
	// ─────────────────
	// backoff     73.2%
	//
	// strategy,success
	// backoff,0.732
}

func TestPlainDefusesWorkflowCommands(t *testing.T) {
	for text, want := range map[string]string{
		"::error::x": `\x3a:error::x`, "a ::add-mask file=y::x": `a \x3a:add-mask file=y::x`, "http://[::1]:80 a::b": "http://[::1]:80 a::b",
	} {
		if got := render.Plain(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestAddValues(t *testing.T) {
	sheet := render.NewTable("a", "b", "c", "d", "e")
	sheet.AddValues("text", nil, -0.5, true)
	var csv strings.Builder
	if err := sheet.WriteCSV(&csv); err != nil || csv.String() != "a,b,c,d,e\ntext,,-0.5,true,\n" {
		t.Errorf("got %q, %v", &csv, err)
	}
}
