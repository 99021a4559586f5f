package scenarios

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/herdlab/herdlab/results"
)

func TestARunSaysHowItsTrafficFileWasRead(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "export.csv"), []byte("time,requests/s\n0,40\n10,310\n20,55\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	const reading = `export.csv, column "requests/s" as calls per second: 4,050 calls in 30s, peak 310/s.`
	for duration, want := range map[string]string{"30s": reading, "12s": reading + " Only its first 12s is played."} {
		s, err := Parse(filepath.Join(dir, "s.yaml"), []byte("{traffic: {replay: export.csv}, duration: "+duration+"}"))
		if err != nil {
			t.Fatal(err)
		}
		if notes := s.NewRun(results.Sim, nil).Notes; !slices.Equal(notes, []string{want}) {
			t.Errorf("%s: %q", duration, notes)
		}
	}
}
