package proxy

import (
	"context"
	"net"
	"sync/atomic"
	"time"
)

// earlyAnswerWait is the longest that a failed write waits for the app's answer to be read.
const earlyAnswerWait = time.Second

// An appConn is a connection to an app that may refuse an upload and hang up without
// reading it, as Radicale does to ask for a password. net/http drops that answer if it
// sees the write fail first, so a failed write returns only once the reading is over.
type appConn struct {
	net.Conn
	readingOver context.Context
	endReading  context.CancelFunc
	countedIn   atomic.Pointer[atomic.Int64]
}

// newAppConn counts the connection in open until it is closed, unless that is nil.
func newAppConn(conn net.Conn, open *atomic.Int64) *appConn {
	c := &appConn{Conn: conn}
	c.readingOver, c.endReading = context.WithCancel(context.Background())
	if open != nil {
		open.Add(1)
		c.countedIn.Store(open)
	}
	return c
}

func (c *appConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if err != nil {
		c.endReading()
	}
	return n, err
}

func (c *appConn) Write(b []byte) (int, error) {
	n, err := c.Conn.Write(b)
	if err != nil {
		select {
		case <-c.readingOver.Done():
		case <-time.After(earlyAnswerWait):
		}
	}
	return n, err
}

func (c *appConn) Close() error {
	c.endReading()
	if open := c.countedIn.Swap(nil); open != nil {
		open.Add(-1)
	}
	return c.Conn.Close()
}

// CloseWrite lets one direction of an upgraded connection end before the other.
func (c *appConn) CloseWrite() error { return c.Conn.(interface{ CloseWrite() error }).CloseWrite() }
