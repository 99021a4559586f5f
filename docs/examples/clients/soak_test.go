//go:build e2e && soak

package main

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/audit"
)

// Twenty overlapping audits, with a spinning thread for each core.
func TestSoakASoundClientIsNeverAccusedOnABusyMachine(t *testing.T) {
	command := soundCommand(t)
	// The audits keep processors of their own, as they would in another program.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2 * runtime.NumCPU()))
	for range runtime.NumCPU() {
		go func() {
			for t.Context().Err() == nil {
				for began := time.Now(); time.Since(began) < time.Millisecond; {
				}
			}
		}()
	}
	var audits sync.WaitGroup
	for range 20 {
		audits.Go(func() {
			switch r, err := audit.Run(t.Context(), command, audit.DefaultOptions()); {
			case err != nil:
				t.Error(err)
			case r.Failed():
				t.Error(text(r))
			default:
				t.Log(r.Tally())
			}
		})
		time.Sleep(2 * time.Second)
	}
	audits.Wait()
}
