//go:build soak

package clients

import (
	"testing"

	"github.com/herdlab/herdlab/scenarios/herdtest"
)

func TestSoakCorrectedPassesFiftyTimes(t *testing.T) {
	for seed := range uint64(50) {
		test := outage(Corrected)
		test.Seeds = []uint64{seed + 1}
		herdtest.Run(t, test)
	}
}
