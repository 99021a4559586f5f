// Package keyhash turns names and payloads into the numbers by which the fake
// provider tells them apart, and keeps names out of what is saved.
//
// The hash is 64-bit FNV-1a, from which a short name can be guessed, so it stays in
// memory. A saved scenario has labels that do not derive from the names.
package keyhash

import "strconv"

// Older runs and baselines hold a key as this prefix and its hash in hex.
const (
	savedPrefix = "fingerprint-"
	savedLength = len(savedPrefix) + 16
)

// Of returns the hash of text, or 0 if it is empty.
func Of[T string | []byte](text T) uint64 {
	if len(text) == 0 {
		return 0
	}
	return extend(14695981039346656037, text)
}

// OfName is Of for a name whose start may have been replaced by its hash, as in an older run.
// It returns the hash of the original name.
func OfName[T string | []byte](name T) uint64 {
	if len(name) >= savedLength && string(name[:len(savedPrefix)]) == savedPrefix {
		if hash, err := strconv.ParseUint(string(name[len(savedPrefix):savedLength]), 16, 64); err == nil {
			return extend(hash, name[savedLength:])
		}
	}
	return Of(name)
}

// extend returns the hash of a text, given the hash of its start and the rest.
func extend[T string | []byte](hash uint64, rest T) uint64 {
	for i := range len(rest) {
		hash = (hash ^ uint64(rest[i])) * 1099511628211
	}
	return hash
}
