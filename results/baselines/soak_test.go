//go:build soak

package baselines_test

import (
	"testing"

	"github.com/herdlab/herdlab/scenarios"
)

func TestSoakAnUnchangedPolicyRaisesNoAlarmIn100Runs(t *testing.T) {
	for _, name := range scenarios.Builtins() {
		t.Run(name, func(t *testing.T) { noFalseAlarms(t, name, 100) })
	}
}
