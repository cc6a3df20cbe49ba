// Package cores has containers for what every request touches, so that the processor's cores
// do not wait for each other.
package cores

import (
	"sync"
	"sync/atomic"
)

// A Map only grows, and is read without a lock. It is for a few keys that nearly all lookups
// are for: it compares the first ones directly, which is quicker than hashing several strings.
// The zero value is empty.
type Map[K comparable, V any] struct {
	first [8]atomic.Pointer[entry[K, V]]
	rest  sync.Map
}

type entry[K comparable, V any] struct {
	key   K
	value V
}

// Get returns a key's value. If there is none it keeps the one that create returns, unless
// another call has been quicker.
func (m *Map[K, V]) Get(key K, create func() V) V {
	for i := range m.first {
		if m.first[i].Load() == nil {
			m.first[i].CompareAndSwap(nil, &entry[K, V]{key, create()})
		}
		if e := m.first[i].Load(); e.key == key {
			return e.value
		}
	}
	value, ok := m.rest.Load(key)
	if !ok {
		value, _ = m.rest.LoadOrStore(key, create())
	}
	return value.(V)
}

// Values yields every value.
func (m *Map[K, V]) Values(yield func(V) bool) {
	for i := range m.first {
		if e := m.first[i].Load(); e != nil && !yield(e.value) {
			return
		}
	}
	m.rest.Range(func(_, value any) bool { return yield(value.(V)) })
}
