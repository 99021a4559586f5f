//go:build soak

package fakeprovider_test

import "testing"

func TestSoakMemoryLevelsOff(t *testing.T) {
	next := steady(load(t, "limits: [{rate: 1/h, per: ip}]"), ms/10, 1e9, true)
	million := heapAfter(1e6, next)
	full, later := heapAfter(5e6, next), heapAfter(6e6, next)
	t.Logf("%.0f MB after 1 million keys, %.0f MB after 6 million, %.0f MB after 12 million", million, full, later)
	if million > 150 || later > full*1.05 {
		t.Error("memory is not bounded")
	}
}
