package disk

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A state file is a header and a log of frames, and a checksum covers every byte of
// both. Numbers are big-endian.
//
//	header  "slowdoor", version (4 bytes), synced, written, live (8 each), CRC-32
//	frame   length (4 bytes), a chunk of records, CRC-32
//
// Each frame's CRC goes on from the one before, so frames cannot change places
// either. A later version has to keep the header's size and its checksum where they
// are, or this one would call its files damaged.
const (
	magic   = "slowdoor"
	version = 2

	headerSize    = 40
	frameOverhead = 8
)

// The reasons why a file cannot be used. It is left as it was.
var (
	ErrInUse   = errors.New("another process is using it")
	ErrDamaged = errors.New("it is damaged")
	ErrNewer   = errors.New("a newer slowdoor wrote it")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// A header says where the log ends, which is how a file that has lost its end is
// noticed. It fits in one sector, and a disk writes a sector whole or not at all.
type header struct {
	// The log ends at written. Up to synced it has reached the disk for certain, so
	// a fault there is damage. A fault after that is what a power failure leaves.
	synced, written int64
	// live is the file's size when it was last rewritten.
	live int64
}

// isBackup reports a header that was sent before the log's length was known. Such
// a log ends with an empty frame.
func (h header) isBackup() bool { return h == header{} }

func (h header) encode() []byte {
	b := binary.BigEndian.AppendUint32([]byte(magic), version)
	for _, n := range []int64{h.synced, h.written, h.live} {
		b = binary.BigEndian.AppendUint64(b, uint64(n))
	}
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
}

func decodeHeader(b [headerSize]byte) (header, error) {
	fields, sum := b[:headerSize-crc32.Size], binary.BigEndian.Uint32(b[headerSize-crc32.Size:])
	number := func(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
	switch v := binary.BigEndian.Uint32(b[len(magic):]); {
	case string(b[:len(magic)]) != magic:
		return header{}, fmt.Errorf("%w, or is not slowdoor's", ErrDamaged)
	case crc32.ChecksumIEEE(fields) != sum:
		return header{}, damaged("its header fails its check")
	case v != version:
		return header{}, fmt.Errorf("%w, in format %d; this one reads up to %d", ErrNewer, v, version)
	}
	return header{synced: number(12), written: number(20), live: number(28)}, nil
}

// A position is the end of a frame, and so where the next one goes.
type position struct {
	offset int64
	sum    uint32
}

var logStart = position{offset: headerSize}

// after returns the end of a frame that starts at p.
func (p position) after(chunk []byte) position {
	// With the length in the sum, a run of zeros does not pass for empty frames.
	sum := crc32.Update(p.sum, crc32.IEEETable, binary.BigEndian.AppendUint32(nil, uint32(len(chunk))))
	return position{p.offset + frameOverhead + int64(len(chunk)), crc32.Update(sum, crc32.IEEETable, chunk)}
}

// writeFrames writes chunks that follow a position, and returns the one after them.
func writeFrames(w *bufio.Writer, at position, chunks [][]byte) (position, error) {
	for _, chunk := range chunks {
		at = at.after(chunk)
		// Flush returns the first error.
		_, _ = w.Write(binary.BigEndian.AppendUint32(nil, uint32(len(chunk))))
		_, _ = w.Write(chunk)
		_, _ = w.Write(binary.BigEndian.AppendUint32(nil, at.sum))
	}
	return at, w.Flush()
}

// readLog checks a file of the given size, and passes its chunks to read. It returns
// the end of the last one, which is before h.written only after a power failure.
func readLog(file io.ReaderAt, size int64, read func(chunk []byte) error) (h header, end position, err error) {
	r := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), 1<<20)
	var head [headerSize]byte
	if size < headerSize {
		return h, end, damaged("it has only %d bytes", size)
	}
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return h, end, err
	}
	if h, err = decodeHeader(head); err != nil {
		return h, end, err
	}

	var chunk []byte
	for end = logStart; h.isBackup() || end.offset < h.written; {
		var next position
		chunk, next, err = readFrame(r, end, size, chunk)
		switch {
		case errors.Is(err, ErrDamaged) && !h.isBackup() && end.offset >= h.synced:
			return h, end, nil
		case err != nil:
			return h, end, err
		case len(chunk) == 0 && h.isBackup():
			return header{synced: next.offset, written: next.offset, live: next.offset}, next, nil
		}
		if err := read(chunk); err != nil {
			return h, end, damaged("the records at byte %d cannot be read", end.offset)
		}
		end = next
	}
	return h, end, nil
}

// readFrame reads the frame at a position. It reuses the memory of buf.
func readFrame(r io.Reader, at position, fileSize int64, buf []byte) (chunk []byte, next position, err error) {
	room := fileSize - at.offset - frameOverhead
	if room < 0 {
		return nil, at, damaged("its end is missing")
	}
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return nil, at, err
	}
	n := int64(binary.BigEndian.Uint32(length[:]))
	if n > room {
		return nil, at, damaged("the records at byte %d run past its end", at.offset)
	}
	buf = append(buf[:0], make([]byte, n+crc32.Size)...)
	if _, err := io.ReadFull(r, buf); err != nil {
		return nil, at, err
	}
	if next = at.after(buf[:n]); next.sum != binary.BigEndian.Uint32(buf[n:]) {
		return nil, at, damaged("the records at byte %d fail their check", at.offset)
	}
	return buf[:n], next, nil
}
