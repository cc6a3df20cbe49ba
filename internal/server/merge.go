package server

import (
	"errors"
	"net"
	"sync"
)

// merge makes one listener of several sockets, such as one for IPv4 and one for IPv6.
func merge(sockets []net.Listener) net.Listener {
	if len(sockets) == 1 {
		return sockets[0]
	}
	return &mergedListener{sockets: sockets, arrivals: make(chan arrival)}
}

// A mergedListener loses no connection when it is closed: Accept hands out those that
// its sockets have already accepted before it fails. So call Accept until it does.
type mergedListener struct {
	sockets  []net.Listener
	start    sync.Once
	arrivals chan arrival
}

type arrival struct {
	conn net.Conn
	err  error
}

func (m *mergedListener) Accept() (net.Conn, error) {
	m.start.Do(func() { go m.acceptFromAll() })
	next, open := <-m.arrivals
	if !open {
		return nil, net.ErrClosed
	}
	return next.conn, next.err
}

func (m *mergedListener) acceptFromAll() {
	var accepting sync.WaitGroup
	for _, socket := range m.sockets {
		accepting.Go(func() {
			for {
				c, err := socket.Accept()
				if errors.Is(err, net.ErrClosed) {
					return
				}
				m.arrivals <- arrival{c, err}
			}
		})
	}
	accepting.Wait()
	close(m.arrivals)
}

func (m *mergedListener) Close() (err error) {
	for _, socket := range m.sockets {
		err = errors.Join(err, socket.Close())
	}
	return err
}

// Addr returns the first socket's.
func (m *mergedListener) Addr() net.Addr { return m.sockets[0].Addr() }
