//go:build soak

package clients

import "testing"

func TestSoakAnUnchangedClientRaisesNoAlarmIn50Runs(t *testing.T) { noFalseAlarms(t, 50) }
