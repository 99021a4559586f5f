package render

import (
	"cmp"
	"html/template"
	"slices"
	"strings"
)

// Document is a title and some blocks. It is written once, and renders as
// terminal text, as Markdown and as a page.
type Document struct {
	Title, Subtitle string
	Blocks          []Block
	// Style and Script are added to the page after herdlab's own. They must
	// hold no user's text: pass that as a Chart's Data.
	Style  template.CSS
	Script template.JS
}

// Block is a part of a Document: a Heading, Paragraph, Notice, List, Code,
// *Table, Details, Chart or Markup, or a Group or choice of them. A nil Block shows nothing.
type Block interface {
	terminal(Options) string
	markdown() string
	html() string
}

// Add appends blocks.
func (d *Document) Add(blocks ...Block) { d.Blocks = append(d.Blocks, blocks...) }

// Terminal returns the document as text for a terminal or a pipe.
func (d *Document) Terminal(o Options) string {
	var head string
	if d.Title != "" {
		head = o.wrap("", d.Title, Strong)
	}
	if d.Subtitle != "" {
		head += o.wrap("", d.Subtitle, Muted)
	}
	return spaced(head, Group(d.Blocks).terminal(o))
}

// Markdown returns the document in GitHub's dialect, for a pull request or a job summary.
func (d *Document) Markdown() string {
	return spaced("## "+EscapeMarkdown(d.Title)+"\n", Paragraph{Text: d.Subtitle}.markdown(), Group(d.Blocks).markdown())
}

// spaced joins the parts that are not empty, with a blank line between them.
func spaced(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "\n")
}

func element(tag, class, text string) string {
	if class != "" {
		class = ` class="` + EscapeHTML(class) + `"`
	}
	return "<" + tag + class + ">" + EscapeHTML(text) + "</" + tag + ">"
}

// Group is several blocks as one.
type Group []Block

func (g Group) each(text func(Block) string) string {
	parts := make([]string, len(g))
	for i, block := range g {
		if block != nil {
			parts[i] = text(block)
		}
	}
	return spaced(parts...)
}

func (g Group) terminal(o Options) string {
	return g.each(func(b Block) string { return b.terminal(o) })
}
func (g Group) markdown() string { return g.each(Block.markdown) }
func (g Group) html() string     { return g.each(Block.html) }

// Only shows blocks in one format and no other.
func Only(format Format, blocks ...Block) Block {
	return choice{format: format, only: true, blocks: blocks}
}

// Except shows blocks in every format but one.
func Except(format Format, blocks ...Block) Block { return choice{format: format, blocks: blocks} }

type choice struct {
	format Format
	only   bool
	blocks Group
}

func (c choice) in(format Format) Group {
	if (format == c.format) != c.only {
		return nil
	}
	return c.blocks
}

func (c choice) terminal(o Options) string { return c.in(Terminal).terminal(o) }
func (c choice) markdown() string          { return c.in(Markdown).markdown() }
func (c choice) html() string              { return c.in(HTML).html() }

// Fitted makes a block of fixed-width text, given the columns that it may take. A
// page leaves it out.
type Fitted func(width int) Block

// markdownWidth is how many columns of code a pull request shows without scrolling.
const markdownWidth = 90

func (f Fitted) terminal(o Options) string { return Group{f(o.Columns())}.terminal(o) }
func (f Fitted) markdown() string          { return Group{f(markdownWidth)}.markdown() }
func (Fitted) html() string                { return "" }

// Heading starts a section.
type Heading string

func (h Heading) terminal(o Options) string { return o.wrap("", string(h), Strong) }
func (h Heading) markdown() string          { return "### " + EscapeMarkdown(string(h)) + "\n" }
func (h Heading) html() string              { return element("h2", "", string(h)) }

// Paragraph is running text. An empty one is left out.
type Paragraph struct {
	Text string
	Tone Tone
}

func (p Paragraph) terminal(o Options) string {
	if p.Text == "" {
		return ""
	}
	return o.wrap("", p.Text, p.Tone)
}

func (p Paragraph) markdown() string {
	if p.Text == "" {
		return ""
	}
	return EscapeMarkdown(p.Text) + "\n"
}

func (p Paragraph) html() string {
	if p.Text == "" {
		return ""
	}
	return element("p", string(p.Tone), p.Text)
}

// Notice is what a reader must not miss, such as a verdict or a failure.
type Notice struct {
	Title string
	Lines []string
	Tone  Tone
}

// FailureNotice counts the checks that failed, and lists the first few.
func FailureNotice(failures []string) Notice {
	return Notice{Title: "Failed: " + Plural(len(failures), "check"), Lines: FirstFew(failures, 12), Tone: Bad}
}

func (n Notice) terminal(o Options) string {
	text := o.wrap("", n.Title, cmp.Or(n.Tone, Strong))
	for _, line := range n.Lines {
		text += o.wrap("  ", line, "")
	}
	return text
}

func (n Notice) markdown() string {
	text := "> **" + EscapeMarkdown(n.Title) + "**\n"
	for _, line := range n.Lines {
		text += ">\n> " + EscapeMarkdown(line) + "\n"
	}
	return text
}

func (n Notice) html() string {
	text := `<div class="notice ` + EscapeHTML(string(n.Tone)) + `">` + element("strong", "", n.Title)
	for _, line := range n.Lines {
		text += element("p", "", line)
	}
	return text + "</div>"
}

// List is a list with bullets.
type List []string

func (l List) each(item func(string) string) string {
	var b strings.Builder
	for _, text := range l {
		b.WriteString(item(text))
	}
	return b.String()
}

func (l List) terminal(o Options) string {
	return l.each(func(text string) string { return o.wrap("- ", text, "") })
}

func (l List) markdown() string {
	return l.each(func(text string) string { return "- " + EscapeMarkdown(text) + "\n" })
}

func (l List) html() string {
	if len(l) == 0 {
		return ""
	}
	return "<ul>" + l.each(func(text string) string { return element("li", "", text) }) + "</ul>"
}

// Code is text in a fixed font that keeps its lines, such as a command.
type Code string

func (c Code) terminal(Options) string {
	return List(plainLines(string(c))).each(func(line string) string { return strings.TrimRight("  "+line, " ") + "\n" })
}

func (c Code) markdown() string {
	longest := 2
	for _, ticks := range strings.FieldsFunc(string(c), func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(ticks))
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "text\n" + strings.Join(plainLines(string(c)), "\n") + "\n" + fence + "\n"
}

func (c Code) html() string {
	return `<pre tabindex="0">` + template.HTMLEscapeString(strings.Join(plainLines(string(c)), "\n")) + "</pre>"
}

// Details holds blocks that Markdown and HTML fold away. A terminal shows them.
type Details struct {
	Summary string
	Blocks  []Block
}

func (d Details) terminal(o Options) string {
	return o.wrap("", d.Summary, Strong) + Group(d.Blocks).terminal(o)
}

func (d Details) markdown() string {
	summary := strings.ReplaceAll(element("summary", "", d.Summary), "@", "@&#8288;")
	return spaced("<details>"+summary+"\n", Group(d.Blocks).markdown(), "</details>\n")
}

func (d Details) html() string {
	return "<details>" + element("summary", "", d.Summary) + Group(d.Blocks).html() + "</details>"
}

// Markup is HTML, or inline SVG, that only a page shows. The caller escapes it.
type Markup template.HTML

func (Markup) terminal(Options) string { return "" }
func (Markup) markdown() string        { return "" }
func (m Markup) html() string          { return string(m) }
