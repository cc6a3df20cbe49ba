// Package wire reads the compact binary records that slowdoor stores and
// seals. They are written with the Append functions of encoding/binary.
package wire

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
)

// ErrDamaged reports a record that is cut short, has bytes left over, or is
// of a format version that this build does not know.
var ErrDamaged = errors.New("the record is damaged or of a newer format")

// AppendBytes appends s after its length, for [Reader.Bytes].
func AppendBytes[S string | []byte](b []byte, s S) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

var textEncoding = base64.RawURLEncoding.Strict()

// EncodeText writes a record as text that is safe in a URL and in a cookie.
func EncodeText(record []byte) string { return textEncoding.EncodeToString(record) }

// DecodeText returns nil for any text that [EncodeText] could not have written.
func DecodeText(text string) []byte {
	record, err := textEncoding.DecodeString(text)
	// Even strict base64 skips line breaks, which only the length gives away.
	if err != nil || textEncoding.EncodedLen(len(record)) != len(text) {
		return nil
	}
	return record
}

// A Reader takes fields off the front of a record. After the first fault it
// returns zeros, so callers check only [Reader.Close].
type Reader struct {
	record []byte
	next   int // moving this is quicker than cutting the slice
	bad    bool
}

// Open starts reading a record whose first byte must be version.
func Open(record []byte, version byte) Reader {
	if len(record) == 0 || record[0] != version {
		return Reader{bad: true}
	}
	return Reader{record: record, next: 1}
}

// Read starts reading a record whose version is kept elsewhere.
func Read(record []byte) Reader { return Reader{record: record} }

// Close reports whether the whole record was read, and nothing more.
func (r *Reader) Close() error {
	if r.bad || r.More() {
		return ErrDamaged
	}
	return nil
}

// More reports whether there is more to read.
func (r *Reader) More() bool { return r.left() > 0 }

func (r *Reader) left() int { return len(r.record) - r.next }

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.record[r.next:])
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.next += n
	return v
}

// Int reads a signed varint.
func (r *Reader) Int() int64 {
	zigzag := r.Uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Small reads an unsigned varint that is safe as an int, and to count on from.
func (r *Reader) Small() int {
	n := r.Uint()
	if n > 1<<30 {
		r.Fail()
		return 0
	}
	return int(n)
}

// Uint64 reads eight big-endian bytes.
func (r *Reader) Uint64() uint64 {
	if r.left() < 8 {
		r.Fail()
		return 0
	}
	r.next += 8
	return binary.BigEndian.Uint64(r.record[r.next-8:])
}

// Count reads the length of a list whose items take at least a byte each.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(r.left()) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bytes reads what [AppendBytes] wrote. The result shares the record's memory.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	r.next += n
	return r.record[r.next-n : r.next]
}

// Fill reads exactly len(dst) bytes.
func (r *Reader) Fill(dst []byte) {
	if r.left() < len(dst) {
		r.Fail()
		return
	}
	r.next += copy(dst, r.record[r.next:])
}

// Fail marks the record as damaged.
func (r *Reader) Fail() { r.next, r.bad = len(r.record), true }
