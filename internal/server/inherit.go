package server

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/slowdoor/slowdoor/internal/config"
)

// The settings of the two listeners. They are also the names of their sockets.
const (
	proxySetting = "listen"
	apiSetting   = "api_listen"
)

// inherit decides which listener each of the manager's sockets is for. One that fits
// neither is an error, or its clients would wait for ever.
func (m *ServiceManager) inherit(cfg *config.Config) error {
	if m == nil {
		return nil
	}
	addresses := map[string]string{apiSetting: cfg.APIListen}
	if cfg.HasProxy() {
		addresses[proxySetting] = cfg.Listen
	}
	m.inherited = map[string][]net.Listener{}
	var stored []*os.File
	for _, file := range m.passed {
		if strings.HasPrefix(file.Name(), storedPrefix) {
			stored = append(stored, file)
			continue
		}
		socket, err := listenerFrom(file)
		if err != nil {
			return err
		}
		setting, err := settingFor(file.Name(), socket, addresses)
		if err != nil {
			return err
		}
		m.inherited[setting] = append(m.inherited[setting], socket)
	}
	for _, file := range stored { // last, since a socket unit's take their place
		m.takeBack(file, addresses, cfg.UnixSockets)
	}

	api := m.inherited[apiSetting]
	if len(api) > 0 && !slices.ContainsFunc(api, func(l net.Listener) bool { return isReachedAt(l, cfg.APIListen) }) {
		m.warn(fmt.Sprintf("the API has been given the socket %s, but commands such as slowdoor locks look for it at %s; set api_listen to match",
			addressOf(api[0]), cfg.APIListen))
	}
	return nil
}

// take returns the sockets that were passed on for a setting.
func (m *ServiceManager) take(setting string) []net.Listener {
	if m == nil {
		return nil
	}
	for _, socket := range m.inherited[setting] {
		m.keepsSockets = true
		m.log.Info("socket_inherited", "listener", setting, "address", addressOf(socket))
	}
	return m.inherited[setting]
}

// listenerFrom closes the file. Closing the listener leaves a unix socket's file in place.
func listenerFrom(file *os.File) (net.Listener, error) {
	defer file.Close()
	l, err := net.FileListener(file)
	if err == nil {
		if network := l.Addr().Network(); (network == "tcp" || network == "unix") && isListening(l.(syscall.Conn)) {
			return l, nil
		}
		l.Close()
	}
	return nil, &config.Error{Where: "LISTEN_FDS", Problem: fmt.Sprintf("%q is not a listening TCP or unix stream socket", file.Name()),
		Hint: "in the socket unit, use ListenStream= and leave out Accept="}
}

// settingFor goes by a socket's name, and failing that by its address.
func settingFor(name string, socket net.Listener, addresses map[string]string) (string, error) {
	if _, ok := addresses[name]; ok {
		return name, nil
	}
	if name == proxySetting {
		return "", &config.Error{Where: "LISTEN_FDS", Problem: "the socket " + addressOf(socket) + " is for the proxy, which does not run",
			Hint: "set upstream, or disable that socket unit"}
	}
	for _, setting := range []string{proxySetting, apiSetting} {
		if address, ok := addresses[setting]; ok && isWithin(socket, address) {
			return setting, nil
		}
	}
	return "", &config.Error{Where: "LISTEN_FDS", Problem: fmt.Sprintf("the socket %s, named %q, is for neither listener", addressOf(socket), name),
		Hint: "give it FileDescriptorName=listen or FileDescriptorName=api_listen, or set one of those settings to its address"}
}

// isWithin reports whether a socket listens only where a setting says. So 127.0.0.1:8080
// is within :8080, but a socket on every interface is not within 127.0.0.1:8080.
func isWithin(socket net.Listener, address string) bool {
	if path, ok := config.SocketPath(address); ok {
		absolute, _ := filepath.Abs(path)
		return addressOf(socket) == address || addressOf(socket) == "unix:"+absolute
	}
	bound, ok := socket.Addr().(*net.TCPAddr)
	host, port, _ := net.SplitHostPort(address) // the settings have checked it
	if !ok || port != strconv.Itoa(bound.Port) {
		return false
	}
	ip, _ := netip.ParseAddr(host)
	return host == "" || ip.IsUnspecified() || host == "localhost" && bound.IP.IsLoopback() || bound.IP.Equal(ip.AsSlice())
}

// isReachedAt reports whether a client that goes by a setting finds a socket. A setting
// with the port 0 tells no client where to go, so nothing is amiss with it.
func isReachedAt(socket net.Listener, address string) bool {
	_, port, _ := net.SplitHostPort(address)
	bound, isTCP := socket.Addr().(*net.TCPAddr)
	return port == "0" || isWithin(socket, address) || isTCP && bound.IP.IsUnspecified() && port == strconv.Itoa(bound.Port)
}
