//go:build soak

package tune

import (
	"fmt"
	"testing"

	"github.com/herdlab/herdlab/scenarios"
)

func TestSoakBeatsJitterInTheHerd(t *testing.T) {
	for first := uint64(1); first < 1000; first += 100 {
		t.Run(fmt.Sprint("seed ", first), func(t *testing.T) { checkBeatsJitter(t, Options{Seeds: scenarios.Seeds(first, 20)}) })
	}
}

func TestSoakRecoversFromMetastableFailure(t *testing.T) {
	checkRecovers(t, builtin("metastable"), Options{})
}
