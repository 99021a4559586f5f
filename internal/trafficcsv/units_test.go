package trafficcsv

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// everyMinute returns a file with a row for each minute.
func everyMinute(header string, cells ...string) string {
	text := "Time," + header + "\n"
	for i, cell := range cells {
		text += fmt.Sprintf("2027-01-02 09:%02d:00,%s\n", i, cell)
	}
	return text
}

// totals returns a file's calls and highest rate, or the error.
func totals(text string, options Options) string {
	traffic, err := Parse("f.csv", []byte(text), options)
	if err != nil {
		return err.Error()
	}
	calls, peak := traffic.Totals()
	return fmt.Sprintf("%.0f calls, %.4g/s.", calls, peak)
}

func TestAUnitComesFromACellOrAWholeWord(t *testing.T) {
	const asRate, asCount, asks = "3600 calls, 20/s.", "60 calls, 0.3333/s.", "set per: second"
	for header, want := range map[string]string{
		"requests/s": asRate, "RPS": asRate, "requestsPerSecond": asRate, "request_rate": asRate, "sum(irate(http_requests_total[5m]))": asRate,
		"count": asCount, "REQUESTCOUNT": asCount, "api-https RequestCount": asCount, "Count of records": asCount, "doc_count": asCount, "req/min": asCount,
		"calls per 10s": "360 calls", "increase(http_requests_total[5m])": "12 calls", "count per second": asRate,
		"Requests": asks, "api-https": asks, "generate": asks, "/search": asks, "account": asks, "error rate": asks, "retry_count": asks,
		"http_requests_total": asks, "Total Request Count": asks, "http_request_duration_seconds_count": asks,
		"increase(x[$__interval])": asks, "rate(x[1m]) * 60": asks, "rps per minute": asks,
		"orders/s": asRate, "kB/s": asks, "MiB/s": asks, "bytes per second": asks, "GET /s/orders": asks, "req/s/pod": asks, "k req/s": asks, "requests/s (thousands)": asks,
	} {
		if got := totals(everyMinute(header, "20", "20", "20"), Options{}); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", header, got, want)
		}
	}
	for cell, want := range map[string]string{
		"20 req/s": asRate, "20 reqps": asRate, "20 ops/s": asRate, "20rps": asRate, "1.20 K req/min": asRate, "1.20K rpm": asRate, "0.02 kreq/s": asRate,
		"1.20 K": asks, "20 ms": asks, "20%": asks, "20 widgets": asks, "20 kB/s": asks, "20 Mb/s": asks, "500 mreq/s": "90 calls, 0.5/s.",
	} {
		if got := totals(everyMinute("checkout", cell, cell, cell), Options{}); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", cell, got, want)
		}
	}
}

func TestEachQuestionNamesAKeyThatAnswersIt(t *testing.T) {
	const series = "Series;Time;rps\na;0;10\na;60;10\nb;0;20\nb;60;20\n"
	for _, c := range []struct {
		text, question string
		answer         Options
		want           string
	}{
		{"0,20\n60,20\n", "per: second", Options{Per: "Second"}, "2400 calls"},
		{everyMinute("checkout", "1.20 K", "600"), "row for a count", Options{Per: "row"}, "1800 calls, 20/s."},
		{everyMinute("rpm", "20 req/s", "20 req/s"), "per: second", Options{Per: "second"}, "2400 calls"},
		{everyMinute("x_total", "50000", "51200", "null", "53600", "600"), "total for a running total", Options{Per: "total"}, "4200 calls, 20/s."},
		{everyMinute("count", "50000", "51200", "52400"), "only rise", Options{Per: "total"}, "2400 calls, 20/s."},
		{everyMinute("count", "0", "60", "120", "180", "240", "300"), "only rise", Options{Per: "row"}, "900 calls, 5/s."},
		{everyMinute("increase(x[$__range])", "6000", "6000"), "per: second", Options{Per: "5m"}, "2400 calls"},
		{everyMinute("count", `"1,200"`, "600"), "decimal: point", Options{Decimal: "point"}, "1800 calls"},
		{"t;rps\n0;1,500\n60;1,500\n", "decimal: comma", Options{Decimal: "comma"}, "180 calls"},
		{series, "series: all", Options{Series: "all"}, "3600 calls, 30/s."},
		{series, "name one", Options{Series: "b"}, "2400 calls, 20/s."},
		{"pod,t,rps\na,0,10\nb,30,20\na,60,10\nb,90,20\n", "series: all", Options{Series: "all"}, "3600 calls, 30/s."},
		{"pod,t,rps\na,0,10\nb,0,20\na,60,10\na,120,10\nb,120,20\nc,120,5\n", "3 series", Options{Series: "all"}, "4500 calls, 35/s."},
		{"t,status,count\n0,200,50\n0,500,10\n60,200,40\n60,500,20\n", "series: all", Options{Series: "all"}, "120 calls, 1/s."},
		{"t,name,rps\n0,/a,15\n0,/b,5\n0,Aggregated,20\n60,/a,15\n60,/b,5\n60,Aggregated,20\n", "series: Aggregated", Options{Series: "Aggregated"}, "2400 calls, 20/s."},
		{"Time,n\nSat 09:00,0\nSat 09:01,60\n", `"Sat 09:00" under "Time" is not a time`, Options{Time: "n"}, "2 calls"},
		{everyMinute("api", "20 req/5m", "20 req/5m", "20 req/5m"), "column: none", Options{Column: "none"}, "3 calls"},
		{everyMinute("api", "~20", "~20", "~20"), "column: none", Options{Column: "none"}, "3 calls"},
		{"t,status\n0.1,200\n0.2,500\n", "column: none", Options{Column: "none"}, "2 calls"},
		{"t,status,errors/s\n0,200,1\n1,200,1\n", "column: none", Options{Column: "none"}, "2 calls"},
		{"t\n" + strings.Repeat("09:00:00\n09:01:00\n", 120), "per: 1m", Options{Per: "1m"}, "240 calls, 2/s."},
		{"t\n" + strings.Repeat("09:00:00\n09:01:00\n", 120), "per: 1s", Options{Per: "1s"}, "240 calls, 120/s."},
	} {
		if got := totals(c.text, Options{}); !strings.Contains(got, c.question) {
			t.Errorf("%.80q: got %s, want a question with %s", c.text, got, c.question)
		}
		if got := totals(c.text, c.answer); !strings.Contains(got, c.want) {
			t.Errorf("%.80q with %+v: got %s, want %s", c.text, c.answer, got, c.want)
		}
	}
}

func TestNoHerdIsInventedAndNoCallLost(t *testing.T) {
	for text, want := range map[string]string{
		"timestamp,path\n" + strings.Repeat("1/13/2027 9:00,/a\n1/13/2027 9:01,/a\n", 60): "120 calls, 1/s.",
		"time,count\n0,1000\n10,1000\n20,1000\n20.2,20\n30,1000\n":                        "4020 calls, 102/s.",
		"time,count\n0,1000\n10,1000\n10.2,20\n20,1000\n":                                 "3020 calls, 102/s.",
		"time,count\n0,1000\n10.004,990\n19.998,1000\n30.001,990\n":                       "3980 calls, 99.97/s.",
		"minute,count\n0,60\n1,60\n3,60\n5,60\n10,60\n":                                   "300 calls, 1/s.",
		"hour,rps\n0,1\n1,2\n":             "10800 calls, 2/s.",
		"time_us,count\n0,10\n1000000,5\n": "15 calls, 10/s.",
		"@timestamp per 30 seconds,Count of records\n09:00:00,300\n09:02:00,150\n09:04:00,300\n":   "750 calls, 10/s.",
		"date,time,path\n2027-01-02,09:00:00,/a\n2027-01-03,09:00:00,/a\n2027-01-03,09:00:01,/a\n": "3 calls, 1/s.",
		"Date,Time,Count\n2027-01-02,23:59,120\n2027-01-03,00:00,60\n":                             "180 calls, 2/s.",
		everyMinute("api", "500 mreq/s", "2 req/s"):                                                "150 calls, 2/s.",
		everyMinute("count", "900", "null", "900"):                                                 "1800 calls, 15/s.",
		everyMinute("rps", "-", "20", "", "20"):                                                    "2400 calls, 20/s.",
		everyMinute("rps,note", "20", "20,deploy", "20", "20,deploy"):                              "4800 calls, 20/s.",
	} {
		if got := totals(text, Options{}); got != want {
			t.Errorf("%.80q: got %s, want %s", text, got, want)
		}
	}
}

func TestASeriesPicksCallsToo(t *testing.T) {
	traffic, err := Parse("f.csv", []byte("t,path\n1.5,/a\n2.5,/b\n4,/a\n"), Options{Series: "/a"})
	if err != nil || !slices.Equal(traffic.Times, []time.Duration{0, 2500 * time.Millisecond}) {
		t.Errorf("got %+v, %v", traffic, err)
	}
}

func TestCountsAreNotTakenForTimes(t *testing.T) {
	for _, at := range []string{"00:10.0", "2027-01-02", "Sat Jan 02 2027 09:00:00"} {
		if got := totals("Time,Count\n"+at+",120\n"+at+",110\n", Options{}); !strings.Contains(got, fmt.Sprintf("f.csv:2: %q", at)) {
			t.Errorf("%s: got %s", at, got)
		}
	}
}

func TestASumOfSeriesIsNotAddedToThem(t *testing.T) {
	const text = "t,name,rps\n0,/a,20\n0,Total,20\n60,/a,20\n60,Total,20\n"
	if got := totals(text, Options{Series: "all"}); !strings.Contains(got, "series: Total") {
		t.Errorf("got %s", got)
	}
}
