package disk

import (
	"encoding/binary"
	"slices"

	"github.com/slowdoor/slowdoor/internal/meter"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/memory"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A chunk is a series of records, each a kind and its fields. A heading names the
// guard or limit of the records after it, and for a limit the rule that they were
// written under. Every chunk starts with one.
const (
	headingRecord = iota + 1 // name, floors' seed, algorithm, count, window, burst, delay
	cellRecord               // key, contents
	floorRecord              // slot, expiry
	tallyRecord              // key, at, used, from, and the stamps as differences
)

// chunkSize is where a chunk is ended. With its last record it fits in 64 KiB.
const chunkSize = 63 << 10

type heading struct {
	name string
	seed uint64
	spec meter.Spec
}

// An encoder is the [memory.Sink] that makes chunks.
type encoder struct {
	chunks  [][]byte
	heading heading // the last in the last chunk
}

// begin starts a record, and returns the chunk to append its fields to.
func (e *encoder) begin(h heading, kind byte) *[]byte {
	fresh := len(e.chunks) == 0 || len(e.chunks[len(e.chunks)-1]) >= chunkSize
	if fresh {
		// Most writes are of a few records, so a first chunk starts small.
		e.chunks = append(e.chunks, make([]byte, 0, min(len(e.chunks), 1)*chunkSize+1<<10))
	}
	b := &e.chunks[len(e.chunks)-1]
	if fresh || h != e.heading {
		e.heading = h
		*b = binary.AppendUvarint(wire.AppendBytes(append(*b, headingRecord), h.name), h.seed)
		*b = appendInts(wire.AppendBytes(*b, string(h.spec.Algorithm)), h.spec.Count, h.spec.Window, h.spec.Burst, h.spec.Delay)
	}
	*b = append(*b, kind)
	return b
}

// add appends the chunks of another encoder, and leaves those as they are.
func (e *encoder) add(other *encoder) {
	for _, chunk := range other.chunks {
		e.chunks, e.heading = append(e.chunks, slices.Clip(chunk)), other.heading
	}
}

// take returns the chunks so far, and starts afresh.
func (e *encoder) take() [][]byte {
	chunks := e.chunks
	e.chunks = nil
	return chunks
}

func appendInts(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.AppendVarint(b, n)
	}
	return b
}

func (e *encoder) Cell(space string, c store.Cell) {
	b := e.begin(heading{name: space}, cellRecord)
	*b = c.AppendContents(c.Key.Append(*b))
}

func (e *encoder) Floor(space string, seed uint64, slot uint32, expires int64) {
	b := e.begin(heading{name: space, seed: seed}, floorRecord)
	*b = appendInts(*b, int64(slot), expires)
}

func (e *encoder) Tally(table string, spec meter.Spec, t memory.Tally) {
	b := e.begin(heading{name: table, spec: spec}, tallyRecord)
	*b = binary.AppendUvarint(appendInts(append(*b, t.Key[:]...), t.At, t.Used, t.From), uint64(len(t.Stamps)))
	last := meter.Stamp{At: t.At}
	for _, st := range t.Stamps {
		*b, last = appendInts(*b, st.At-last.At, st.Total-last.Total), st
	}
}

// decode gives a sink the records of a chunk.
func decode(chunk []byte, sink memory.Sink) error {
	var h heading
	r := wire.Read(chunk)
	for r.More() {
		switch kind := r.Uint(); {
		case kind == headingRecord:
			h = heading{name: string(r.Bytes()), seed: r.Uint()}
			h.spec = meter.Spec{Algorithm: meter.Algorithm(r.Bytes()), Count: r.Int(), Window: r.Int(), Burst: r.Int(), Delay: r.Int()}
		case kind == cellRecord:
			c := store.Cell{Key: store.ReadKey(&r)}
			c.ReadContents(&r)
			sink.Cell(h.name, c)
		case kind == floorRecord:
			sink.Floor(h.name, h.seed, uint32(r.Int()), r.Int())
		case kind == tallyRecord && h.spec.IsValid():
			sink.Tally(h.name, h.spec, readTally(&r))
		default:
			r.Fail()
		}
	}
	return r.Close()
}

func readTally(r *wire.Reader) (t memory.Tally) {
	r.Fill(t.Key[:])
	t.At, t.Used, t.From = r.Int(), r.Int(), r.Int()
	st := meter.Stamp{At: t.At}
	for i := range r.Count() {
		next := meter.Stamp{At: st.At + r.Int(), Total: st.Total + r.Int()}
		if i > 0 && (next.At < st.At || next.Total < st.Total) {
			r.Fail() // a log is searched, so it has to be in order
			return memory.Tally{}
		}
		st, t.Stamps = next, append(t.Stamps, next)
	}
	return t
}
