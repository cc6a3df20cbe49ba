// Package wiretest puts a TCP proxy between a store and its server.
package wiretest

import (
	"bytes"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// A Wire is a TCP proxy in front of a server. It counts round trips, and can lose replies.
type Wire struct {
	Address string

	// Lose, if set, is asked about each request. If it says yes, the server gets
	// the request, and the connection breaks in place of the reply.
	Lose atomic.Pointer[func(request []byte) bool]

	marks []string
	trips atomic.Int64
}

// Start returns a wire to an address. It counts the requests that contain any of the marks.
func Start(t testing.TB, server string, marks ...string) *Wire {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	w := &Wire{Address: listener.Addr().String(), marks: marks}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go w.carry(client, server)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return w
}

// Trips returns the round trips that were counted since the last call. It is right for one
// caller at a time.
func (w *Wire) Trips() int { return int(w.trips.Swap(0)) }

func (w *Wire) carry(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	var losing atomic.Bool
	go func() {
		defer server.Close()
		pump(client, server, func(request []byte) bool {
			if slices.ContainsFunc(w.marks, func(mark string) bool { return bytes.Contains(request, []byte(mark)) }) {
				w.trips.Add(1)
			}
			if lose := w.Lose.Load(); lose != nil && (*lose)(request) {
				losing.Store(true)
			}
			return true
		})
	}()
	pump(server, client, func([]byte) bool { return !losing.Load() })
}

// pump copies until either side closes, or passes returns false for what was read.
func pump(from, to net.Conn, passes func([]byte) bool) {
	buf := make([]byte, 64<<10)
	for {
		n, err := from.Read(buf)
		if err != nil || !passes(buf[:n]) {
			return
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}
