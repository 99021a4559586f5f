// Package render turns tables and short documents into terminal text, Markdown,
// CSV, JUnit XML and HTML pages that work offline.
//
// Every string given to it is plain text, and stays text in every medium. The
// only exceptions are Markup, and the Style and Script of a Document.
package render

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/herdlab/herdlab/internal/settings"
)

// Format names a medium. A *Format is a pflag.Value.
type Format string

// The formats.
const (
	Terminal Format = "table"
	JSON     Format = "json"
	Markdown Format = "markdown"
	CSV      Format = "csv"
	JUnit    Format = "junit"
	HTML     Format = "html"
)

// Formats returns the names of all formats.
func Formats() []string { return []string{"table", "json", "markdown", "csv", "junit", "html"} }

// Set reads a format's name.
func (f *Format) Set(text string) error {
	if strings.EqualFold(text, "md") {
		text = string(Markdown)
	}
	name, ok := settings.Match(text, Formats())
	if !ok {
		return unknownFormat(text)
	}
	*f = Format(name)
	return nil
}

func unknownFormat(name string) error {
	return fmt.Errorf("unknown format %q: %s", name, settings.Suggest(name, Formats()))
}

func (f Format) String() string { return string(f) }

// Type names the kind of value in a flag's help.
func (Format) Type() string { return "format" }

// Options say how terminal text looks. The zero value suits a pipe.
type Options struct {
	Colour bool
	// Width is the most columns that a line should take: 100 if zero.
	Width int
}

// Columns returns the width that applies.
func (o Options) Columns() int {
	if o.Width <= 0 {
		return 100
	}
	return max(o.Width, 40)
}

// Output is one result in every format. Only the function that the chosen
// format needs is called.
type Output struct {
	Document func() *Document // terminal, Markdown and HTML
	JSON     func() any
	CSV      func() *Table
	JUnit    func() []Suite
}

// Write writes the result in one format.
func (o Output) Write(w io.Writer, format Format, options Options) error {
	var text string
	switch format {
	case Terminal:
		text = o.Document().Terminal(options)
	case Markdown:
		text = o.Document().Markdown()
	case HTML:
		return o.Document().WriteHTML(w)
	case CSV:
		return o.CSV().WriteCSV(w)
	case JUnit:
		return WriteJUnit(w, o.JUnit())
	case JSON:
		return WriteJSON(w, o.JSON())
	default:
		return unknownFormat(string(format))
	}
	_, err := io.WriteString(w, text)
	return err
}

// WriteJSON writes v indented, with < and > left readable.
func WriteJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
