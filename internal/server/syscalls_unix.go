//go:build unix

package server

import (
	"errors"
	"net"
	"syscall"
)

const errRefused = syscall.ECONNREFUSED

// withDescriptor calls use with a socket's descriptor.
func withDescriptor(socket syscall.Conn, use func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}

// makePrivate has Linux give a new socket's file the mode 0600, so that nobody connects
// before it has its own. Other systems refuse, and there the umask decides for that moment.
func makePrivate(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) { _ = syscall.Fchmod(int(fd), 0o600) })
}

// isListening tells a listening socket from one connection. Not every system can, and then it reports true.
func isListening(socket syscall.Conn) bool {
	listens := 0
	err := withDescriptor(socket, func(fd int) (err error) {
		listens, err = syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_ACCEPTCONN)
		return err
	})
	return err != nil || listens != 0
}

// stopListening ends a socket for every process that holds it, which closing does not.
func stopListening(socket syscall.Conn) error {
	return withDescriptor(socket, func(fd int) error { return syscall.Shutdown(fd, syscall.SHUT_RDWR) })
}

// sendSocket sends a datagram that carries a socket.
func sendSocket(to *net.UnixConn, message string, socket syscall.Conn) error {
	raw, err := to.SyscallConn()
	if err != nil {
		return err
	}
	return withDescriptor(socket, func(carried int) error {
		var sendErr error
		err := raw.Write(func(fd uintptr) (done bool) {
			sendErr = syscall.Sendmsg(int(fd), []byte(message), syscall.UnixRights(carried), nil, 0)
			return !errors.Is(sendErr, syscall.EAGAIN)
		})
		return errors.Join(err, sendErr)
	})
}
