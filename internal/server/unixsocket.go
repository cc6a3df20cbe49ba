package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/slowdoor/slowdoor/internal/config"
)

// socketWait bounds the waits for another process that is at work on the same socket.
const socketWait = time.Second

// bindUnix makes a unix socket, whose file is removed when it is closed.
func bindUnix(setting, path string, access config.SocketAccess) (net.Listener, error) {
	defer lockDirectory(filepath.Dir(path))()
	if err := removeStaleSocket(path); err != nil {
		return nil, &ListenError{Setting: setting, Err: err}
	}
	l, err := (&net.ListenConfig{Control: makePrivate}).Listen(context.Background(), "unix", path)
	if err != nil {
		return nil, &config.Error{Setting: setting, Problem: err.Error(),
			Hint: "choose a directory that exists and that this user can write; the packaged service has /run/slowdoor"}
	}
	if access.Group >= 0 {
		err = os.Lchown(path, -1, access.Group)
	}
	if err == nil {
		err = os.Chmod(path, access.Mode)
	}
	if err != nil {
		l.Close()
		return nil, &config.Error{Setting: "unix_sockets", Problem: err.Error(),
			Hint: "the server's user has to be in that group; or leave group out, and add the front proxy's user to the server's group"}
	}
	return l, nil
}

// lockDirectory keeps two servers that start together from both finding a socket stale,
// after which the second would remove the first one's new socket. The server starts without
// the lock if it cannot be had, since anyone who can read the directory can hold it.
func lockDirectory(dir string) (unlock func()) {
	ctx, cancel := context.WithTimeout(context.Background(), socketWait)
	defer cancel()
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryLockContext(ctx, socketWait/100)
	return func() { lock.Close() }
}

// removeStaleSocket removes the socket that a killed server has left at a path. Anything
// else there is an error.
func removeStaleSocket(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil //nolint:nilerr // nothing is there, or binding will say what is wrong
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s exists, and is not a socket", path)
	}
	c, err := net.DialTimeout("unix", path, socketWait)
	switch {
	case err == nil:
		c.Close()
		return fmt.Errorf("another process is listening on %s", path)
	case !errors.Is(err, errRefused):
		return fmt.Errorf("another process may be listening on %s: %w", path, err)
	}
	return os.Remove(path)
}

// A unixStream is a connection on a unix socket.
type unixStream struct{ *net.UnixConn }

// RemoteAddr returns an address with no IP, which the shares take for a proxy's. The peer's
// own name is of no use, since it can choose any, even one that reads as 127.0.0.1:80.
func (unixStream) RemoteAddr() net.Addr { return &net.TCPAddr{} }
