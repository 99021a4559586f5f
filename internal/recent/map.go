// Package recent remembers the latest entries of an endless stream, in bounded memory.
package recent

// Map forgets its older half whenever the newer one fills. The zero value is empty.
type Map[V any] struct{ newer, older map[uint64]V }

// Get returns the value of key, if it is still remembered.
func (m *Map[V]) Get(key uint64) (V, bool) {
	v, ok := m.newer[key]
	if !ok {
		v, ok = m.older[key]
	}
	return v, ok
}

// Put sets the value of key. The latest keep entries are sure to be remembered, and at
// most twice as many are.
func (m *Map[V]) Put(key uint64, v V, keep int) {
	if len(m.newer) >= keep {
		m.newer, m.older = m.older, m.newer
		clear(m.newer)
	}
	if m.newer == nil {
		m.newer = map[uint64]V{}
	}
	m.newer[key] = v
}
