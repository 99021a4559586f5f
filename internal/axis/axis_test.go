package axis

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		values string
		points int
		want   string
	}{
		{"1, 2,4", 0, "1 2 4"},
		{"none,computed", 0, "none computed"},
		{"{dist: exponential, mean: 1s},2s", 0, "{dist: exponential, mean: 1s} 2s"},
		{"../a.csv,../b.csv", 0, "../a.csv ../b.csv"},
		{"1..4", 0, "1 2 3 4"},
		{"1..4", 20, "1 2 3 4"},
		{"35/s..130/s", 0, "35/s 40/s 50/s 60/s 70/s 80/s 90/s 100/s 110/s 120/s 130/s"},
		{"50 .. 100/s : 25", 0, "50/s 75/s 100/s"},
		{"10/s..1200/min:300", 0, "600/min 900/min 1200/min"},
		{"0..30%:10%", 0, "0% 10% 20% 30%"},
		{"0.1..0.3:0.1", 0, "0.1 0.2 0.3"},
		{"500ms..1.5s:500ms", 0, "500ms 1s 1.5s"},
		{"50ms..1s:x2", 0, "50ms 100ms 200ms 400ms 800ms"},
		{"0s..1m", 3, "0s 30s 1m"},
		{"0..100/s", 4, "0/s 33/s 67/s 100/s"},
	} {
		path, values, err := Parse("a.b="+c.values, c.points)
		if got := strings.Join(values, " "); err != nil || got != c.want || path != "a.b" {
			t.Errorf("%s gave %q, %v; want %q", c.values, got, err, c.want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"a":              "two or more values",
		"a=3":            "two or more values",
		"=1,2":           "write a setting",
		"a=1,,2":         "value 2 is empty",
		"a=1,2,1":        "twice",
		"a=500,1,000":    "thousands",
		"a=5..1":         "must rise",
		"a=1s..5/s":      "same kind",
		"a=1..many":      "not a number",
		"a=1..5:0":       "above 0",
		"a=0..5:x2":      "start above 0",
		"a=1..1000000:1": "limit of 1000",
	} {
		if _, _, err := Parse(text, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a=1,2", "a=1..9:2", "a=1ms..1h:x3", "a=0%..5%", "a={b,c},d", "a=1e-300..1e-299", "a=1/s..9/10s"} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(7))
	}
	f.Fuzz(func(t *testing.T, text string, points uint8) {
		_, values, _ := Parse(text, int(points))
		if amounts := Amounts(values); amounts != nil && len(amounts) != len(values) {
			t.Errorf("%q has values without an amount", text)
		}
	})
}
