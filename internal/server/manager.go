package server

import (
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/slowdoor/slowdoor"
)

// notifyTimeout keeps a manager that has stopped reading from holding up the server.
const notifyTimeout = 5 * time.Second

// A ServiceManager is systemd, or a program that speaks its protocols. It is told when the
// server is ready, and it can keep the server's sockets open during a restart. It does that
// for the sockets of a socket unit (inherit.go), and for those that the server has made and
// put in its store (fdstore.go). A nil one does nothing.
type ServiceManager struct {
	log          *slog.Logger
	notifySocket string // empty if it does not want to be told
	hasStore     bool

	passed    []*os.File                // the sockets as they came
	inherited map[string][]net.Listener // the same, by the setting that they stand for

	keepsSockets bool // at least one will outlive this process
	isStopping   atomic.Bool
}

// FindServiceManager reads the process's environment. Call it only once, since it takes
// over the sockets that are named there.
func FindServiceManager(log *slog.Logger) *ServiceManager {
	storeSize, _ := strconv.Atoi(os.Getenv("FDSTORE"))
	m := &ServiceManager{log: log, notifySocket: os.Getenv("NOTIFY_SOCKET"), passed: activation.Files(true)}
	m.hasStore = storeSize > 0 && m.notifySocket != ""
	return m
}

// ready follows the start, and each reload that no stop has overtaken.
func (m *ServiceManager) ready() {
	if m != nil && !m.isStopping.Load() {
		m.notify(daemon.SdNotifyReady, nil)
	}
}

func (m *ServiceManager) reloading() {
	if m != nil && !m.isStopping.Load() {
		m.notify(daemon.SdNotifyReloading+"\n"+daemon.SdNotifyMonotonicUsec(), nil)
	}
}

func (m *ServiceManager) stopping() {
	if m != nil {
		m.isStopping.Store(true)
		m.notify(daemon.SdNotifyStopping, nil)
	}
}

// notify sends a message, with a socket unless that is nil, and reports whether it went.
// The library's SdNotify can neither send a socket nor give up.
func (m *ServiceManager) notify(message string, socket syscall.Conn) bool {
	if m.notifySocket == "" {
		return false
	}
	err := sendDatagram(m.notifySocket, message, socket)
	if err != nil {
		m.warn("cannot reach the service manager at NOTIFY_SOCKET: " + err.Error())
	}
	return err == nil
}

func sendDatagram(path, message string, socket syscall.Conn) error {
	c, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: path})
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.SetWriteDeadline(time.Now().Add(notifyTimeout)); err != nil {
		return err
	}
	if socket != nil {
		return sendSocket(c, message, socket)
	}
	_, err = c.Write([]byte(message))
	return err
}

func (m *ServiceManager) warn(message string) {
	m.log.Warn(string(slowdoor.EventWarning), "message", message)
}
