package disk

import (
	"encoding/binary"
	"hash/crc32"
	"hash/fnv"
	"io"
)

// Format 1 kept the same chunks in a bbolt database. Its bucket "log" maps sequence
// numbers to chunks, each followed by its CRC-32, and the bucket "meta" has the first
// number. Keys, numbers and checksums are big-endian.
//
// This file reads such a database, once, so that it can be rewritten. It does not use
// bbolt, which trusts its pages: one wrong bit can make it loop for ever, or go back
// to the write before the last without a word.

// bbolt writes its own numbers in the machine's order.
var native = binary.NativeEndian

const (
	boltMagic = 0xED0CDAED

	pageHeaderSize   = 16 // id (8 bytes), kind (2), elements (2), further pages (4)
	elementSize      = 16
	bucketHeaderSize = 16 // root page, sequence; with no root page, the page follows
	boltHeaderSize   = 64 // after the page header of each of the first two pages

	branchPage, leafPage = 1, 2
)

// isVersion1 looks for the first page's id, which is zero, and bbolt's magic number.
func isVersion1(file io.ReaderAt) bool {
	var b [pageHeaderSize + 4]byte
	_, err := file.ReadAt(b[:], 0)
	return err == nil && native.Uint64(b[:]) == 0 && native.Uint32(b[pageHeaderSize:]) == boltMagic
}

type boltFile struct {
	io.ReaderAt
	size, pageSize uint64
	seen           map[uint64]bool // pages that have been read; a tree has each once
}

// readVersion1 passes the chunks of a file in format 1 to read.
func readVersion1(file io.ReaderAt, size int64, read func(chunk []byte) error) error {
	f := &boltFile{ReaderAt: file, size: uint64(size), seen: map[uint64]bool{}}
	root, transaction, err := f.newestHeader()
	if err != nil || transaction <= 1 { // the first two only made the file
		return err
	}
	buckets, meta := map[string][]byte{}, map[string][]byte{}
	into := func(m map[string][]byte) func(key, value []byte) error {
		return func(key, value []byte) error { m[string(key)] = value; return nil }
	}
	if err := f.walk(root, into(buckets)); err != nil {
		return err
	}
	if err := f.walkBucket(buckets["meta"], into(meta)); err != nil {
		return err
	}
	if len(meta["first"]) != 8 {
		return damaged("the start of its log is missing")
	}

	next := binary.BigEndian.Uint64(meta["first"])
	err = f.walkBucket(buckets["log"], func(key, value []byte) error {
		n := len(value) - crc32.Size
		if len(key) != 8 || binary.BigEndian.Uint64(key) != next || n < 0 ||
			binary.BigEndian.Uint32(value[n:]) != crc32.ChecksumIEEE(value[:n]) || read(value[:n]) != nil {
			return damaged("chunk %d fails its check", next)
		}
		next++
		return nil
	})
	if err == nil && next != native.Uint64(buckets["log"][8:]) {
		return damaged("chunk %d is missing", next)
	}
	return err
}

// newestHeader requires both headers to be sound, since a bad one may be the newer.
func (f *boltFile) newestHeader() (root, transaction uint64, err error) {
	for page := range uint64(2) {
		b, err := f.bytes(page*f.pageSize+pageHeaderSize, boltHeaderSize)
		if err != nil {
			return 0, 0, err
		}
		sum := fnv.New64a()
		sum.Write(b[:56])
		if f.pageSize = uint64(native.Uint32(b[8:])); sum.Sum64() != native.Uint64(b[56:]) || f.pageSize == 0 {
			return 0, 0, damaged("a header fails its check")
		}
		if n := native.Uint64(b[48:]); n >= transaction {
			root, transaction = native.Uint64(b[16:]), n
		}
	}
	return root, transaction, nil
}

func (f *boltFile) bytes(offset, n uint64) ([]byte, error) {
	if offset > f.size || n > f.size-offset {
		return nil, damaged("it ends before byte %d", offset+n)
	}
	b := make([]byte, n)
	_, err := f.ReadAt(b, int64(offset))
	return b, err
}

func (f *boltFile) walkBucket(bucket []byte, visit func(key, value []byte) error) error {
	if len(bucket) < bucketHeaderSize {
		return damaged("a part is missing, or it is not slowdoor's")
	}
	if root := native.Uint64(bucket); root != 0 {
		return f.walk(root, visit)
	}
	return f.walkPage(bucket[bucketHeaderSize:], visit)
}

// walk visits the keys and values under a page, in order.
func (f *boltFile) walk(id uint64, visit func(key, value []byte) error) error {
	head, err := f.bytes(id*f.pageSize, pageHeaderSize)
	if err != nil {
		return err
	}
	if f.seen[id] || native.Uint64(head) != id {
		return damaged("page %d is out of place", id)
	}
	f.seen[id] = true
	page, err := f.bytes(id*f.pageSize, (1+uint64(native.Uint32(head[12:])))*f.pageSize)
	if err != nil {
		return err
	}
	return f.walkPage(page, visit)
}

func (f *boltFile) walkPage(page []byte, visit func(key, value []byte) error) error {
	errPage := damaged("a page cannot be read")
	if len(page) < pageHeaderSize {
		return errPage
	}
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != branchPage && kind != leafPage || len(page) < pageHeaderSize+count*elementSize {
		return errPage
	}
	for i := range count {
		element := page[pageHeaderSize+i*elementSize:]
		if kind == branchPage {
			if err := f.walk(native.Uint64(element[8:]), visit); err != nil {
				return err
			}
			continue
		}
		// A leaf's element has flags, the distance to its key, and two lengths.
		key := uint64(native.Uint32(element[4:]))
		value := key + uint64(native.Uint32(element[8:]))
		end := value + uint64(native.Uint32(element[12:]))
		if end > uint64(len(element)) {
			return errPage
		}
		if err := visit(element[key:value], element[value:end]); err != nil {
			return err
		}
	}
	return nil
}
