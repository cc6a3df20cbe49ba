package share

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	frameHeaderSize = 9

	// framesPerTurn is how many frames a connection reads before it queues for the processor.
	framesPerTurn = 32
	// longestFrameTurn ends a turn that net/http keeps because it has stopped reading.
	longestFrameTurn = 10 * time.Millisecond

	// maxHeaderCost is more than the costliest headers that net/http accepts.
	maxHeaderCost = 3 << 20
	// longestField is more than net/http accepts of all headers together.
	longestField = 128 << 10
	// trailersCost is for 64 KiB in the shortest lines, which HTTP/2 counts as 32 bytes each.
	trailersCost = byteCost*64<<10 + lineCost*2048
)

// A frameMeter weighs an HTTP/2 client's frames on their way to net/http, and changes none.
//
// A handler can account only for the requests that reach it. But net/http also keeps headers
// that are unfinished, requests that wait for one of the connection's 100 handlers, and those
// that it answers itself, as with a 431. That can be 500 requests on one connection, and a few
// compressed bytes can stand for 64 KiB in each. So the meter decodes the headers too.
type frameMeter struct {
	conn     *conn
	in       *bufio.Reader
	left     int // bytes of the current frame that net/http has not read
	count    int // of frames
	turnOver *time.Timer

	decoder    *hpack.Decoder
	lastStream uint32
	block      headerBlock
}

// A headerBlock is the headers or trailers that are arriving, in one frame or several.
type headerBlock struct {
	opensStream     bool
	encoded, memory int64
}

func newFrameMeter(c *conn, from io.Reader) *frameMeter {
	m := &frameMeter{conn: c, in: bufio.NewReaderSize(from, frameHeaderSize+maxFrame)}
	m.decoder = hpack.NewDecoder(headerTable, func(f hpack.HeaderField) {
		lines := 1
		if f.Name == "trailer" && m.block.memory < maxHeaderCost {
			lines += strings.Count(f.Value, ",")
		}
		m.block.memory = min(m.block.memory+int64(byteCost*(len(f.Name)+len(f.Value))+lineCost*lines), maxHeaderCost)
	})
	m.decoder.SetMaxStringLength(longestField)
	return m
}

func (m *frameMeter) Read(b []byte) (int, error) {
	if m.left == 0 {
		if err := m.weighNext(); err != nil {
			return 0, err
		}
	}
	n, err := m.in.Read(b[:min(len(b), m.left)])
	m.left -= n
	return n, err
}

// weighNext looks at the next frame, and leaves it to be read.
func (m *frameMeter) weighNext() error {
	start, err := m.in.Peek(frameHeaderSize)
	if err != nil {
		return err
	}
	header, err := http2.ReadFrameHeader(bytes.NewReader(start))
	if err != nil {
		return err
	}
	m.left = frameHeaderSize + int(header.Length)

	if m.count++; m.count%framesPerTurn == 0 {
		// For a client that sends pings and reads nothing, net/http would queue 10,000 answers.
		m.conn.endTurn()
		m.conn.awaitWrite()
		if !m.takeTurn() {
			return errShed
		}
	}
	switch {
	case header.Length > maxFrame: // net/http ends the connection
	case header.Type == http2.FrameData:
		m.conn.change(func(a *account) { a.backlog.receive(int64(header.Length)) })
	case header.Type == http2.FrameHeaders || header.Type == http2.FrameContinuation:
		return m.weighHeaders()
	}
	return nil
}

// takeTurn takes one that lasts until the connection next waits for its client.
func (m *frameMeter) takeTurn() bool {
	if !m.conn.takeTurn() {
		return false
	}
	if m.turnOver == nil {
		m.turnOver = time.AfterFunc(longestFrameTurn, m.conn.endTurn)
	}
	m.turnOver.Reset(longestFrameTurn)
	return true
}

// weighHeaders decodes a frame of headers. An error in those is the end of the connection,
// since the table by which they are compressed can no longer be followed.
func (m *frameMeter) weighHeaders() error {
	whole, err := m.in.Peek(m.left)
	if err != nil {
		return err
	}
	framer := http2.NewFramer(nil, bytes.NewReader(whole))
	framer.AllowIllegalReads = true // it sees one frame, and net/http checks their order
	frame, err := framer.ReadFrame()
	if err != nil {
		return errShed
	}
	var fragment []byte
	var isLast, continues bool
	switch f := frame.(type) {
	case *http2.HeadersFrame:
		fragment, isLast = f.HeaderBlockFragment(), f.HeadersEnded()
		m.block, m.lastStream = headerBlock{opensStream: f.StreamID > m.lastStream}, max(f.StreamID, m.lastStream)
	case *http2.ContinuationFrame:
		fragment, isLast, continues = f.HeaderBlockFragment(), f.HeadersEnded(), true
	}
	m.block.encoded += int64(len(fragment))
	if _, err := m.decoder.Write(fragment); err != nil || isLast && m.decoder.Close() != nil {
		return errShed
	}

	m.conn.change(func(a *account) {
		a.request = m.block.memory
		if continues || !isLast {
			// Both decoders keep a field that is split between frames, in buffers that never shrink.
			a.decoderBuffers = max(a.decoderBuffers, 2*byteCost*min(m.block.encoded, longestField))
		}
	})
	if m.block.memory > ordinaryRequest && !m.takeTurn() {
		return errShed
	}
	if isLast {
		m.conn.change(func(a *account) {
			if a.request = 0; m.block.opensStream {
				a.backlog.add(m.block.memory)
			} else {
				a.backlog.receive(m.block.memory)
			}
		})
	}
	return nil
}

// A backlog is the requests that a connection has sent and that no handler has had. Most leave
// it at once. There is no telling when net/http lets go of one that never reaches a handler,
// so that one counts for as long as the connection lasts.
type backlog struct {
	requests int64
	large    int64 // what their headers take beyond the ordinary
	bodies   int64 // the bodies and trailers that have come meanwhile, which may be theirs
}

func (b *backlog) add(headers int64) {
	b.requests++
	b.large += beyondOrdinary(headers)
}

func (b *backlog) receive(memory int64) {
	b.bodies = min(b.bodies+memory, b.requests*(streamWindow+trailersCost))
}

// remove takes out a request that has reached a handler.
func (b *backlog) remove(headers int64) {
	b.requests = max(0, b.requests-1)
	b.large = min(max(0, b.large-beyondOrdinary(headers)), b.requests*maxHeaderCost)
	b.receive(0)
}

// ordinary returns the memory that counts among [Connections].
func (b *backlog) ordinary() int64 { return b.requests*streamCost + b.bodies }
