package results

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestQuantilesMatchExactSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for name, draw := range map[string]func() float64{
		"microseconds": func() float64 { return r.Float64() * 2e5 },
		"lognormal":    func() float64 { return 2e7 * math.Exp(2*r.NormFloat64()) },
		"retry-shaped": func() float64 { return 2e7 + 1e9*math.Floor(math.Pow(r.Float64(), 20)*8) },
		"any":          func() float64 { return math.Exp2(r.Float64() * 62.99) },
	} {
		var parts [3]Histogram
		exact := make([]time.Duration, 5000)
		for i := range exact {
			exact[i] = time.Duration(draw())
			parts[i%3].Record(exact[i])
		}
		slices.Sort(exact)
		var h Histogram
		for _, part := range parts {
			h.Add(part)
		}
		for percent := 1; percent <= 100; percent++ {
			want, got := exact[percent*len(exact)/100-1], h.Quantile(float64(percent)/100)
			if (got - want).Abs() > want/500+time.Microsecond {
				t.Errorf("%s: p%d is %v, want %v", name, percent, got, want)
			}
		}
	}
}

func TestAHistogramSurvivesJSON(t *testing.T) {
	for _, values := range [][]time.Duration{nil, {-time.Second, 0, time.Millisecond, time.Millisecond, math.MaxInt64}} {
		var h, back Histogram
		for _, d := range values {
			h.Record(d)
		}
		data, _ := json.Marshal(h)
		if err := json.Unmarshal(data, &back); err != nil || back.Count() != int64(len(values)) || !maps.Equal(maps.Collect(h.All()), maps.Collect(back.All())) {
			t.Errorf("%s read back as %v, %v", data, maps.Collect(back.All()), err)
		}
		if h.Quantile(1) < h.Quantile(0.5) {
			t.Errorf("the longest of %v is %v", values, h.Quantile(1))
		}
	}
	for _, damaged := range []string{"[1]", "[-1,1]", "[1,-1]", "[99999999999,1]", "{}"} {
		if json.Unmarshal([]byte(damaged), new(Histogram)) == nil {
			t.Errorf("%s was accepted", damaged)
		}
	}
}
