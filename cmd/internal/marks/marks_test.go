package marks

import (
	"testing"

	"github.com/herdlab/herdlab/internal/realtime"
)

func FuzzMarks(f *testing.F) {
	f.Add("c0ffee00", "c0ffee00-0000", uint32(7), uint16(1))
	f.Fuzz(func(t *testing.T, before, after string, number uint32, trial uint16) {
		k := Marker{prefix: "c0ffee00", upper: "C0FFEE00", shards: 1}
		if number == 0 || k.scan(0, before) != 0 || k.scan(0, after) != 0 {
			return
		}
		var c realtime.Call
		c.Number = int64(number)
		id, uuid, email := k.Values(int(trial), &c)
		for _, text := range []string{id, uuid, email, k.Traceparent(int(trial), &c)} {
			if m := k.scan(0, before+" "+text+after); m.Call() != c.Number || !m.OfTrial(int(trial)) {
				t.Errorf("%s gave the mark %x", text, m)
			}
		}
	})
}
