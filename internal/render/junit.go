package render

import (
	"encoding/xml"
	"io"
	"strings"
)

// Suite is a group of checks in a JUnit report.
type Suite struct {
	Name  string
	Cases []Case
}

// Case is one check. It passed unless Failure or Skipped gives a reason.
type Case struct {
	Name             string
	Failure, Skipped string
	// Output is any further detail, and may have several lines.
	Output string
}

type junitTotals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitTotals
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitTotals
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	Failure *junitReason `xml:"failure"`
	Skipped *junitReason `xml:"skipped"`
	Output  string       `xml:"system-out,omitempty"`
}

type junitReason struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes suites as the JUnit XML that CI systems read.
func WriteJUnit(w io.Writer, suites []Suite) error {
	all := junitSuites{junitTotals: junitTotals{Name: "herdlab"}}
	for _, s := range suites {
		suite := junitSuite{junitTotals: junitTotals{Name: Plain(s.Name), Tests: len(s.Cases)}}
		for _, c := range s.Cases {
			test := junitCase{Name: Plain(c.Name), Class: suite.Name, Output: strings.Join(plainLines(c.Output), "\n")}
			switch {
			case c.Failure != "":
				test.Failure = &junitReason{Message: Plain(c.Failure), Text: Plain(c.Failure)}
				suite.Failures++
			case c.Skipped != "":
				test.Skipped = &junitReason{Message: Plain(c.Skipped)}
				suite.Skipped++
			}
			suite.Cases = append(suite.Cases, test)
		}
		all.Tests += suite.Tests
		all.Failures += suite.Failures
		all.Skipped += suite.Skipped
		all.Suites = append(all.Suites, suite)
	}
	data, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	}
	return err
}
