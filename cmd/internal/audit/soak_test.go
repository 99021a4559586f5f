//go:build soak

package audit

import "testing"

func TestSoakSoundClientsAreNotAccused(t *testing.T) { neverAccused(t, 300) }
