package keyhash

import (
	"hash/fnv"
	"testing"
)

func TestOfIsFNV1a(t *testing.T) {
	want := fnv.New64a()
	want.Write([]byte("alice"))
	if Of("alice") != want.Sum64() || Of("") != 0 {
		t.Errorf("got %x and %x, want %x and 0", Of("alice"), Of(""), want.Sum64())
	}
}

func TestASavedNameHashesAsTheOriginal(t *testing.T) {
	for _, suffix := range []string{"", "-7"} {
		if got, want := OfName("fingerprint-508b2abb65a03907"+suffix), Of("alice"+suffix); got != want {
			t.Errorf("with suffix %q: got %x, want %x", suffix, got, want)
		}
	}
}
