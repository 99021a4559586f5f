//go:build e2e && unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/herdlab/herdlab/internal/store"
)

func TestE2EAKilledSaveLeavesTheOldRunOrTheNew(t *testing.T) {
	sh := newTerminal(t, nil)
	sh.must("herdlab sim --seeds 2 --out old; herdlab sim --seeds 3 --out first; herdlab report first --out new")
	saved := func(dir string) (record, page string) {
		r, _ := os.ReadFile(filepath.Join(sh.dir, dir, "run.json")) // empty if it is missing
		p, _ := os.ReadFile(filepath.Join(sh.dir, dir, "report.html"))
		return string(r), string(p)
	}
	oldRecord, oldPage := saved("old")
	newRecord, newPage := saved("new")

	const wanted = 20
	interrupted := 0
	for try := 0; interrupted < wanted; try++ {
		if try == 50*wanted {
			t.Fatalf("only %d of %d kills fell within a save", interrupted, try)
		}
		home, replacing := fmt.Sprint("try", try), try%2 == 0
		out, staged := home+"/out", home+"/.saving-*/*/*"
		sh.must("mkdir " + home)
		if replacing {
			sh.must("cp -r old " + out)
			staged = out + "/.saving-*/*/*"
		}
		saving := func() bool {
			files, _ := filepath.Glob(filepath.Join(sh.dir, staged))
			return len(files) > 0
		}
		cmd := exec.Command("herdlab", "report", "first", "--out", out, "--force")
		cmd.Dir = sh.dir
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		ended := make(chan bool, 1)
		go func() { ended <- cmd.Wait() == nil }()
		for len(ended) == 0 && !saving() {
			time.Sleep(20 * time.Microsecond)
		}
		time.Sleep(time.Duration(try%10*(try%10)) * 50 * time.Microsecond)
		_ = cmd.Process.Kill() // it may have ended
		<-ended
		if saving() {
			interrupted++
		}

		switch record, page := saved(out); {
		case record == newRecord && page == newPage:
		case !replacing && record == "" && page == "":
		case replacing && record == oldRecord && page == oldPage:
		case replacing && (record == oldRecord || record == newRecord) && page == "": // herdlab report makes it again
		default:
			t.Fatalf("%s holds a record of %d bytes and a page of %d", out, len(record), len(page))
		}
		sh.must("herdlab report first --force --out " + out)
		if saving() {
			t.Fatalf("the next save left %s", staged)
		}
	}
}

func TestE2EADamagedOrNewerRecordIsExplained(t *testing.T) {
	sh := newTerminal(t, nil)
	sh.must(`herdlab sim --seeds 1 --out run --save-baseline baseline.json
		herdlab sweep --seeds 1 --vary client.attempts=1,2 --out sweep
		head -c 5000 run/run.json > cut.json
		head -c 500 sweep/run.json > cut-sweep.json
		touch empty.json
		newer() { sed -E 's/("(format|baseline_format)"): ?1,/\1:2,/' "$1"; }
		newer run/run.json > newer.json; newer sweep/run.json > newer-sweep.json; newer baseline.json > newer-baseline.json`)
	for command, want := range map[string]string{
		"report cut.json": "cut short", "report cut-sweep.json": "cut short", "diff run cut.json": "cut short",
		"explain cut.json": "cut short", "merge cut.json": "cut short", "report empty.json": "empty",
		"report newer.json": "newer herdlab", "report newer-sweep.json": "newer herdlab", "merge newer.json": "newer herdlab",
		"sim --baseline newer-baseline.json": "newer herdlab",
	} {
		if _, stderr, status := sh.try("herdlab " + command); status != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit status %d, want %q in %s", command, status, want, stderr)
		}
	}
}

func TestE2EAKilledServeLeavesAPartialRunAndAStoppedOneReplacesIt(t *testing.T) {
	killed, stopped := startServe(t, nil), startServe(t, nil)
	for _, s := range []*serveProcess{killed, stopped} {
		s.get(s.url+"/users", 200)
	}
	deadline := time.Now().Add(time.Minute)
	for _, s := range []*serveProcess{killed, stopped} {
		for store.KindOf(filepath.Join(s.dir, "run", store.RunFile)) == "" {
			if time.Now().After(deadline) {
				t.Fatal("nothing was saved within a minute")
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
	killed.stop(os.Kill, -1)
	killed.herdlab(exitInvalid, "the run is partial", "report", "run")
	stopped.stop(os.Interrupt, 0)
	for s, partial := range map[*serveProcess]bool{killed: true, stopped: false} {
		if run := s.saved("run"); run.Partial != partial || run.Strategies[0].Trials[0].Attempts != 1 {
			t.Errorf("saved %+v, want one attempt and partial: %v", run, partial)
		}
	}
}
