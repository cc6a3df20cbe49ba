//go:build !unix

package server

import (
	"errors"
	"net"
	"syscall"
)

// Windows has unix sockets, but no modes for them, and no service manager that passes them on.

const errRefused = syscall.Errno(10061) // WSAECONNREFUSED

func makePrivate(string, string, syscall.RawConn) error { return nil }

func isListening(syscall.Conn) bool { return true }

func stopListening(syscall.Conn) error { return errors.ErrUnsupported }

func sendSocket(*net.UnixConn, string, syscall.Conn) error { return errors.ErrUnsupported }
