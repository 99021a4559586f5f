package herdtest

import (
	"slices"
	"strings"
	"testing"
)

func FuzzAppendAddresses(f *testing.F) {
	for _, seed := range []string{"", "example.com", "@example.com%40EXAMPLE.COM", "\xff\xc4", "é", "a=%20"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		found := appendAddresses(nil, before+"%20U1x%40Example.com"+after)
		if !slices.Contains(found, "u1x") {
			t.Errorf("found %q, want u1x among them", found)
		}
		for _, address := range appendAddresses(found, before) {
			if !strings.HasPrefix(address, "u") {
				t.Errorf("found %q, which is no address of a scenario's", address)
			}
		}
	})
}
