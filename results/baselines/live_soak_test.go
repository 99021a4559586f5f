//go:build e2e && soak

package baselines_test

import "testing"

func TestSoakAnUnchangedPolicyRaisesNoAlarmIn20LiveRuns(t *testing.T) { noFalseAlarmsLive(t, 20) }
