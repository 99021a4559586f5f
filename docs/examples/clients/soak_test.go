//go:build e2e && soak

package main

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

// Twenty overlapping audits, with a spinning thread for each core.
func TestSoakASoundClientIsNeverAccusedOnABusyMachine(t *testing.T) {
	w, command := setUp(t)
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
			switch r, err := w.audit(t.Context(), command); {
			case err != nil:
				t.Error(err)
			case len(r.failures()) > 0:
				t.Error(text(r))
			default:
				for _, c := range r.Checks {
					if c.Verdict != "pass" {
						t.Log(c.ID, c.Verdict)
					}
				}
			}
		})
		time.Sleep(2 * time.Second)
	}
	audits.Wait()
}
