package server

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"

	"github.com/slowdoor/slowdoor/internal/config"
)

// With systemd's file descriptor store, a restart needs no socket unit to keep a port open.
// The server makes its sockets as the settings say, and gives the manager a copy of each.
// The next process gets them back, and uses those whose settings have not changed.

const storedPrefix = "stored-"

// storedName names a socket after all that it was made from. The name is a hash, since
// it may have no colon. If it changed between versions, that upgrade would have a gap.
func storedName(setting, address string, access config.SocketAccess) string {
	if _, ok := config.SocketPath(address); ok {
		address = fmt.Sprintf("%s %o %d", address, uint32(access.Mode), access.Group)
	}
	sum := sha256.Sum256([]byte(address))
	return fmt.Sprintf("%s%s-%x", storedPrefix, setting, sum[:8])
}

// store gives the manager a copy of a socket that the server has made, if it takes them.
func (m *ServiceManager) store(socket net.Listener, opts socketOptions) {
	if m == nil || !m.hasStore {
		return
	}
	if m.notify("FDSTORE=1\nFDNAME="+storedName(opts.setting, opts.address, opts.access), socket.(syscall.Conn)) {
		m.keepsSockets = true
		if unix, ok := socket.(*net.UnixListener); ok {
			unix.SetUnlinkOnClose(false)
		}
	}
}

// takeBack inherits a socket from the store if the settings still ask for it, and otherwise ends it.
func (m *ServiceManager) takeBack(file *os.File, addresses map[string]string, access config.SocketAccess) {
	socket, err := listenerFrom(file)
	if err == nil {
		for setting, address := range addresses {
			if file.Name() == storedName(setting, address, access) && len(m.inherited[setting]) == 0 && !hasLostItsFile(socket) {
				m.inherited[setting] = []net.Listener{socket}
				return
			}
		}
		m.retire(socket)
	}
	m.notify("FDSTOREREMOVE=1\nFDNAME="+file.Name(), nil)
}

// retire frees a socket's address at once. The manager closes its copy only some time after
// it is asked to, and the new settings may need the same port, as from 127.0.0.1:80 to :80.
func (m *ServiceManager) retire(socket net.Listener) {
	defer socket.Close()
	if err := stopListening(socket.(syscall.Conn)); err != nil {
		m.warn(fmt.Sprintf("cannot end the old socket %s: %v", addressOf(socket), err))
	}
	if path, ok := config.SocketPath(addressOf(socket)); ok {
		_ = removeStaleSocket(path) // whatever else is there now is not ours to remove
	}
}

// hasLostItsFile reports whether a socket is a unix one that no client can find any more.
func hasLostItsFile(socket net.Listener) bool {
	path, ok := config.SocketPath(addressOf(socket))
	if !ok {
		return false
	}
	info, err := os.Lstat(path)
	return err != nil || info.Mode().Type() != fs.ModeSocket
}
