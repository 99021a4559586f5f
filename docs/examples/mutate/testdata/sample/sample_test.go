package sample

import "testing"

func TestAdmitted(t *testing.T) {
	c := Config{Rate: 2, Burst: 5}
	if c.admitted(3) != 11 || c.admitted(-1) != 0 {
		t.Fail()
	}
}
