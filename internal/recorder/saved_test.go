package recorder

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/herdlab/herdlab/internal/store"
	"github.com/herdlab/herdlab/results"
)

func encoded(t testing.TB) []byte {
	scenario := &results.Scenario{Name: "test", Duration: sec / 2, Deadline: sec}
	s := record(scenario, results.SeesAll, []results.Trace{call(0, 200), call(ms, 401, 10*ms)})
	data, err := store.Encode(store.Run, &results.Run{Format: results.Format, Engine: results.Sim, Scenario: *scenario, Seeds: []uint64{1}, Strategies: []*results.Strategy{s}})
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode(data []byte) (*results.Run, error) {
	return store.Unmarshal(data, store.Run, (*results.Run).Validate)
}

func TestARunReadsBackAsWritten(t *testing.T) {
	dir, data := t.TempDir(), encoded(t)
	if err := store.WriteFile(filepath.Join(dir, store.RunFile), data); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, filepath.Join(dir, store.RunFile)} {
		run, err := results.Read(path)
		if err != nil {
			t.Fatal(err)
		}
		if again, _ := store.Encode(store.Run, run); !bytes.Equal(again, data) || run.Strategies[0].Found(results.PermanentRetries) == nil {
			t.Errorf("read back as %s", again)
		}
	}
}

func TestWhatIsNotARunIsNamed(t *testing.T) {
	good := string(encoded(t))
	for _, test := range [][2]string{
		{good[:len(good)/2], "cut short"},
		{"name: test", "not a saved run"},
		{strings.Replace(good, `"calls":2`, `"calls":3`, 1), "do not sum"},
		{strings.Replace(good, `"first":[`, `"first":[1,`, 1), "not whole"},
		{strings.Replace(good, `"strategies":[`, `"strategies":[null,`, 1), "is null"},
		{strings.Replace(good, `"outcome":"ok"`, `"outcome":"fine"`, 1), "unknown outcome"},
	} {
		if _, err := decode([]byte(test[0])); err == nil || !strings.Contains(err.Error(), test[1]) {
			t.Errorf("got %v, want %q", err, test[1])
		}
	}
	if _, err := results.Read(t.TempDir()); err == nil || !strings.Contains(err.Error(), "no saved run at") {
		t.Error(err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encoded(f))
	f.Add([]byte(`{"format":1,"engine":"sim","scenario":{"name":"x"},"strategies":[{"latency":[3,1]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		run, err := decode(data)
		if err != nil {
			return
		}
		for _, s := range run.Strategies {
			s.Latency.Quantile(0.99)
			for i := range s.Timeline.Len() {
				s.Timeline.Calls(i)
			}
		}
		again, err := store.Encode(store.Run, run)
		if err == nil {
			_, err = decode(again)
		}
		if err != nil {
			t.Errorf("a run that was read does not read back: %v", err)
		}
	})
}
