package valkey

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"net/netip"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// Every key starts with the prefix and this version. Then comes one of:
//
//	g:GUARD:{TAG}KEY   a cell
//	x1:GUARD:{TAG}     a bucket of the index of pairs; 1 is the index's own version
//	x1:GUARD:{TAG}RULE a rule's tree of locks
//	l:HASH             a limit's key
//	r:{TAG}NONCE       a mark that a swap was made, so that it can be sent again
//	p2:{N}             a probe
//	p:{0}              the witness of marker.go
//	replicas           what each replica has announced, and the markers of the indexes
const formatVersion = "1"

var keyEncoding = base64.RawURLEncoding

// A group is the keys that one server of a Cluster is sure to have together:
// a user's, or those of a /24 or /48. It follows from the key alone, so no
// change of settings moves a key.
type group struct {
	isUser  bool
	subject [16]byte
}

func groupOf(k *store.Key) (g group) {
	switch {
	case k.User != [16]byte{}:
		return group{isUser: true, subject: k.User}
	case netip.AddrFrom16(k.Addr).Is4In6():
		copy(g.subject[:], k.Addr[:15])
	default:
		copy(g.subject[:], k.Addr[:6])
	}
	return g
}

// A hash tag has this length with its braces, and matches this pattern of SCAN's.
const (
	tagLength  = 6
	tagPattern = "{[0-9a-f]???}"
)

// appendTag appends the group's hash tag, in which no client's text appears.
func (g *group) appendTag(b []byte) []byte {
	var sum [2]byte
	binary.BigEndian.PutUint16(sum[:], uint16(crc32.ChecksumIEEE(g.subject[:])))
	return append(hex.AppendEncode(append(b, '{'), sum[:]), '}')
}

func cellName(spacePrefix string, k *store.Key) string {
	g := groupOf(k)
	name := g.appendTag(append(make([]byte, 0, 128), spacePrefix...))
	return string(keyEncoding.AppendEncode(name, k.Append(make([]byte, 0, 40))))
}

// parseCellName reads a name that starts with the prefix and a tag.
func parseCellName(spacePrefix, name string) (store.Key, bool) {
	raw, err := keyEncoding.AppendDecode(make([]byte, 0, 40), []byte(name[len(spacePrefix)+tagLength:]))
	r := wire.Read(raw)
	key := store.ReadKey(&r)
	return key, err == nil && r.Close() == nil
}

// limitKeyName hashes the limit's name and its key, since either may hold braces,
// and a short key is a client's own text.
func limitKeyName(prefix, limit string, key store.MeterKey) string {
	text := key.Bytes()
	sum := sha256.Sum256(append(append(make([]byte, 0, 128), text[:]...), limit...))
	return string(keyEncoding.AppendEncode(append(append(make([]byte, 0, 128), prefix...), "l:"...), sum[:15]))
}
