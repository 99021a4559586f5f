package export

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	vegeta "github.com/tsenart/vegeta/v12/lib"
)

func TestAFileIsReplacedOnlyWhenAskedAndWhole(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "calls.json")
	write := func(replace bool, attacks ...string) error {
		file, err := Create(path, replace)
		if err != nil {
			return err
		}
		for _, attack := range attacks {
			file.Add(&vegeta.Result{Attack: attack})
		}
		return file.Close()
	}
	for _, step := range []struct {
		name        string
		replace     bool
		attacks     []string
		refused     bool
		holdsAttack string
	}{
		{name: "a new file", attacks: []string{"first"}, holdsAttack: "first"},
		{name: "not asked", attacks: []string{"second"}, refused: true, holdsAttack: "first"},
		{name: "no result", replace: true, holdsAttack: "first"},
		{name: "asked", replace: true, attacks: []string{"third"}, holdsAttack: "third"},
	} {
		err := write(step.replace, step.attacks...)
		data, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(dir)
		if (err != nil) != step.refused || !strings.Contains(string(data), step.holdsAttack) || len(entries) != 1 {
			t.Errorf("%s: error %v, %d files, and the content %s", step.name, err, len(entries), data)
		}
	}
}
