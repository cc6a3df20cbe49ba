package config

import (
	"io/fs"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const unixPrefix = "unix:"

// longestSocketPath is 107 bytes on Linux and Windows, and 103 on macOS.
const longestSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// SocketPath returns the path in an address that is written unix:PATH.
func SocketPath(address string) (path string, ok bool) { return strings.CutPrefix(address, unixPrefix) }

// socketToListenOn checks the path in a listener's address, and returns its shortest form.
func (r *reader) socketToListenOn(n *node, path string) string {
	const example = "write such as unix:/run/slowdoor/proxy.sock"
	path = strings.TrimSpace(path)
	clean := filepath.Clean(path)
	switch {
	case path == "" || strings.HasSuffix(path, "/") || strings.ContainsRune(path, 0):
		r.fail(n, example, "%q does not name a socket's file", n.text)
	case strings.HasPrefix(clean, "@"):
		r.fail(n, example, "is an abstract socket, which has no permissions to keep other users out")
	case len(clean) > longestSocketPath:
		r.fail(n, "choose a shorter one, such as in /run/slowdoor", "the path has %d bytes, and a socket's can have %d", len(clean), longestSocketPath)
	}
	return clean
}

// SocketAccess says who may connect to the unix sockets that the server makes.
type SocketAccess struct {
	Mode  fs.FileMode
	Group int // its number, or -1 to leave the socket the group that it gets
}

// The default keeps other users out, since a peer on a socket can say who the client is.
var defaultSocketAccess = SocketAccess{Mode: 0o660, Group: -1}

func (r *reader) socketAccess(n *node) SocketAccess {
	access := defaultSocketAccess
	r.section(n, fields{"mode": into(&access.Mode, r.socketMode), "group": into(&access.Group, r.socketGroup)})
	return access
}

func (r *reader) socketMode(n *node) fs.FileMode {
	const hint = "write it as for chmod: 0660 lets in the socket's group, and 0666 every user"
	mode, err := strconv.ParseUint(strings.TrimPrefix(r.text(n), "0o"), 8, 9)
	switch {
	case err != nil:
		r.fail(n, hint, "%q is not a file's mode", n.text)
	case mode&0o200 == 0:
		r.fail(n, hint, "%s keeps out the server's own user, since connecting takes the right to write", n.text)
	}
	return fs.FileMode(mode)
}

func (r *reader) socketGroup(n *node) int {
	id := r.text(n)
	if group, err := user.LookupGroup(id); err == nil {
		id = group.Gid
	}
	number, err := strconv.ParseUint(id, 10, 31)
	if err != nil {
		r.fail(n, "give the name or the number of the front proxy's group, such as www-data", "there is no group %q", n.text)
	}
	return int(number)
}
