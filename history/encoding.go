package history

import (
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/slowdoor/slowdoor/internal/wire"
)

// These are the fields that the stored records are made of.

func appendTexts(b []byte, texts ...string) []byte {
	for _, text := range texts {
		b = wire.AppendBytes(b, text)
	}
	return b
}

func readTexts(r *wire.Reader, texts ...*string) {
	for _, text := range texts {
		*text = string(r.Bytes())
	}
}

// largestNumber is small enough that no sum of records overflows.
const largestNumber = 1 << 40

func appendNumbers(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, min(uint64(max(n, 0)), largestNumber))
	}
	return b
}

func readNumber(r *wire.Reader) int {
	n := r.Uint()
	if n > largestNumber {
		r.Fail()
	}
	return int(n)
}

func appendTime(b []byte, t time.Time) []byte { return binary.AppendVarint(b, t.UnixMilli()) }

func readTime(r *wire.Reader) time.Time { return time.UnixMilli(r.Int()) }

func appendAddress(b []byte, ip netip.Addr) []byte { return wire.AppendBytes(b, ip.AsSlice()) }

func readAddress(r *wire.Reader) netip.Addr {
	ip, _ := netip.AddrFromSlice(r.Bytes()) // no bytes are no address
	return ip
}

func appendFlags(b []byte, flags ...bool) []byte {
	var bits uint64
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	return binary.AppendUvarint(b, bits)
}

func readFlags(r *wire.Reader, flags ...*bool) {
	bits := r.Uint()
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
}
