package trafficcsv

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	rates = "[0s 1m0s 2m0s] [1.5 1200 0] 3m0s"
	calls = "[0s 250ms 1.5s] [] 1.5s"
)

var files = map[string]string{
	"time,rate\n0,1.5\n60,1200\n120,0\n":                        rates,
	"t,req/s\n0,1.5\n60,1200\n120,0":                            rates,
	"\uFEFFTime;RPS\r\n0;1,5\r\n\r\n60;1.200\r\n120;0\r\n;\r\n": rates,
	"t;rps\n0;1,5\n60;1200\n120;0\n":                            rates,
	"sep=,\n\"Time\",\"sum(rate(http_total[1m]))\"\n1798761600000,1.5\n1798761660000,\"1,200\"\n1798761720000,0":               rates,
	"Sign-ups\nExported,2027-01-02 10:00\n\nreq/min\tdate\n0\t2027-01-02 09:02\n72000\t2027-01-02 09:01\n90\t2027-01-02 09:00": rates,
	"timestamp,host,count\n01/02/2027 09:00,a,90\n01/02/2027 09:01,a,72000\n01/02/2027 09:02,a,0\n":                            rates,
	"minute,qps\n0,1.5\n1,1200\n2,0\n":                                             rates,
	"t,rate\n0s,1.5\n1m,1200\n2m,0\n":                                              rates,
	"time,count\n0,10\n10,20\n40,30\n":                                             "[0s 10s 20s 40s] [1 2 0 3] 50s",
	"2027-01-02T09:00:00Z\n2027-01-02T10:00:00.25+01:00\n2027-01-02T09:00:01.5Z\n": calls,
	"path,timestamp\n/a,1798761601.5\n/b,1798761600\n/c,1798761600.25\n":           calls,
	"offset_ms\n0\n250\n1500\n":                                                    calls,
	"seconds\n0,00\n0,25\n1,50\n":                                                  calls,
	"time\n09:00:00\n09:00:00\n09:00:01\n":                                         "[0s 500ms 1s] [] 1s",

	"time,value\n0,1\n1,2\n":                    `f.csv:2: the header "value" does not say what its values count`,
	"time,status,bytes\n0,200,5\n":              `f.csv:2: the rate could be "status" or "bytes"`,
	"time;rate\n0;1,200\n1;3\n":                 `f.csv:2: "1,200" could be 1200 or 1.2`,
	"time,rate\n0,1\n1,lots\n":                  `f.csv:3: expected a number of 0 or more, not "lots"`,
	"time,rate\n0,1\n1,-2\n":                    `f.csv:3: expected a number`,
	"time,rate\n0,1\n1,1,5\n":                   "f.csv:3: this row has 3 cells",
	"time,rate\n0,1\n0,2\n":                     `f.csv:3: the time "0" is also on line 2`,
	"time,rate\n0,1\n1,2\nTotal,3\n":            "f.csv:4: ",
	"01/02/2027 09:00,1\n02/02/2027 09:00,2\n":  `f.csv:2: "02/02/2027 09:00" could have the day or the month first`,
	"time,rate\n46389.375,1\n46389.3756944,2\n": "spreadsheet's count of days",
	"time,rate\n1.79876E+12,1\n1.79876E+12,2\n": "a spreadsheet has rounded",
	"time\n23:59:59\n00:00:01\n":                "pass midnight",
	"":                                          "f.csv: found no time",
}

func read(text string, options Options) string {
	traffic, err := Parse("f.csv", []byte(text), options)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(traffic.Times, traffic.Rates, traffic.End)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for text, want := range files {
		if got := read(text, Options{}); !strings.Contains(got, want) {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("time\trate\r\n0\t1.5\r\n60\t1200\r\n120\t0\r\n")
	if got := read(wide, Options{}); got != rates {
		t.Errorf("UTF-16: %s", got)
	}
}

func TestOptionsSettleWhatIsUnclear(t *testing.T) {
	const text = "start time,time,a,b\n5,0,90,1\n6,60,72000,1\n7,120,0,1\n"
	for options, want := range map[Options]string{
		{Time: "Time", Column: "A", Per: "minute"}: rates,
		{Time: "start time", Column: "none"}:       "[0s 1s 2s] [] 2s",
		{Time: "tme"}:                              `did you mean "time"?`,
	} {
		if got := read(text, options); !strings.Contains(got, want) {
			t.Errorf("%+v: got %s, want %s", options, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range files {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		traffic, err := Parse("f.csv", []byte(text), Options{})
		if err == nil && (traffic.Times[0] != 0 || !slices.IsSorted(traffic.Times) || traffic.Rates != nil && !(slices.Min(traffic.Rates) >= 0)) {
			t.Errorf("got %+v", traffic)
		}
	})
}
