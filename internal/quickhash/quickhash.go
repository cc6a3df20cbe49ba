// Package quickhash places keys of 16 bytes in this process's hash tables. It is wyhash's mix, as
// in Go's own maps where there is no AES, at a fraction of maphash's cost. Its secrets are this
// process's, so clients cannot choose keys that collide.
package quickhash

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

var secrets = [...]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64() | 1}

// Words hashes a key that is in two words.
func Words(low, high uint64) uint64 { return mix(mix(low^secrets[0], high^secrets[1]), secrets[2]) }

// Of hashes a key.
func Of(key *[16]byte) uint64 {
	return Words(binary.LittleEndian.Uint64(key[:8]), binary.LittleEndian.Uint64(key[8:]))
}

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}
