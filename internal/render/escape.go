package render

import (
	"html"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Plain makes text safe for one line of a terminal. Control characters, line
// breaks and marks that reorder text are spelt out, as in \x1b.
func Plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	text = b.String()
	if strings.Contains(text, "::") {
		return workflowCommand.ReplaceAllString(text, `$1\x3a:$2`)
	}
	return text
}

// GitHub Actions obeys a line of a log that starts like ::error::, and wrapping
// may put any word at the start of a line.
var workflowCommand = regexp.MustCompile(`(^|\s)::([A-Za-z][\w-]*(::| ))`)

// plainLines is Plain for text that keeps its line breaks.
func plainLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, Plain(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
	return lines
}

var (
	// The word joiner keeps @name from notifying anyone in a pull request.
	markdownMarks = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`,
		"<", "&lt;", ">", "&gt;", "&", "&amp;", "@", "@&#8288;", "://", `\://`,
	)
	// An underscore between letters or digits means nothing to Markdown.
	underscores      = regexp.MustCompile(`[[:alnum:]]?_+[[:alnum:]]?`)
	innerUnderscores = regexp.MustCompile(`^[[:alnum:]]_+[[:alnum:]]$`)
	listMarker       = regexp.MustCompile(`^(\d*)([-+.)])( |$|-)`)
)

// EscapeMarkdown makes text safe for one line, or one cell, of Markdown.
func EscapeMarkdown(text string) string {
	text = markdownMarks.Replace(strings.TrimSpace(Plain(text)))
	text = underscores.ReplaceAllStringFunc(text, func(match string) string {
		if innerUnderscores.MatchString(match) {
			return match
		}
		return strings.ReplaceAll(match, "_", `\_`)
	})
	return listMarker.ReplaceAllString(text, `$1\$2$3`)
}

// EscapeHTML makes text safe for an element's content or a quoted attribute.
func EscapeHTML(text string) string { return html.EscapeString(Plain(text)) }

// EscapeCSV keeps a spreadsheet from taking text for a formula.
func EscapeCSV(text string) string {
	text = Plain(text)
	if trimmed := strings.TrimSpace(text); trimmed != "" && strings.ContainsAny(trimmed[:1], "=+-@") {
		return "'" + text
	}
	return text
}
