package e2e_test

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A firewalledHost is a server with the shipped script, and clients at the other end of a virtual cable.
type firewalledHost struct {
	*operator
	clients networkThread
}

const refreshBans = "../monitoring/slowdoor-nftables"

func newFirewalledHost(t *testing.T, nft, ip, settings string) *firewalledHost {
	configure := func(commands string) error {
		cmd := exec.Command(ip, "-batch", "-")
		cmd.Stdin = strings.NewReader(commands)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}
	if err := configure("link set lo up\nlink add name host type veth peer name clients\n"); err != nil {
		leaveOut(t, "the network namespace cannot be set up: "+err.Error())
	}
	clients, threadID := newNetworkThread(t), 0
	check(t, clients.do(func() error { threadID = syscall.Gettid(); return nil }))
	check(t, configure(fmt.Sprintf(`link set clients netns %d
address add 192.0.2.1/24 dev host
address add 2001:db8::1/32 dev host nodad
link set host up
`, threadID)))
	check(t, clients.do(func() error {
		return configure(`address add 192.0.2.7/24 dev clients
address add 192.0.2.8/24 dev clients
address add 192.0.2.9/24 dev clients
address add 2001:db8:7::7/32 dev clients nodad
address add 2001:db8:7::8/32 dev clients nodad
link set clients up
`)
	}))
	for _, port := range []string{":443", ":22"} {
		listener := must(net.Listen("tcp", port)) // the kernel completes connections without Accept
		t.Cleanup(func() { listener.Close() })
	}
	t.Setenv("PATH", filepath.Dir(nft)+":/usr/bin:/bin")
	return &firewalledHost{operate(t, settings), clients}
}

func (h *firewalledHost) connect(ctx context.Context, from, port string) error {
	host := "192.0.2.1"
	if strings.Contains(from, ":") {
		host = "2001:db8::1"
	}
	return h.clients.do(func() error {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).DialContext(ctx, "tcp", net.JoinHostPort(host, port))
		if err == nil {
			conn.Close()
		}
		return err
	})
}

func (h *firewalledHost) wantAdmitted(from, port string) {
	h.t.Helper()
	if h.isDropped(from, port) {
		h.t.Fatalf("%s is dropped at port %s", from, port)
	}
}

func (h *firewalledHost) wantDropped(from string) {
	h.t.Helper()
	if !h.isDropped(from, "443") {
		h.t.Fatalf("%s is admitted", from)
	}
}

// isDropped tries to connect until that succeeds or the firewall has counted a dropped packet.
func (h *firewalledHost) isDropped(from, port string) bool {
	h.t.Helper()
	counters := func() string {
		return fmt.Sprint(regexp.MustCompile(`packets \d+`).FindAllString(h.run("nft list chain inet slowdoor bans", 0, `.*`), -1))
	}
	before, result := counters(), make(chan error, 1)
	ctx, cancel := context.WithCancel(h.t.Context())
	defer cancel()
	go func() { result <- h.connect(ctx, from, port) }()
	webtest.Eventually(h.t, "the connection is made or dropped", func() bool { return len(result) > 0 || counters() != before })
	if len(result) > 0 {
		check(h.t, <-result)
		return false
	}
	cancel()
	return <-result != nil
}

func TestNftablesDropsTheBannedAndAdmitsThemAgain(t *testing.T) {
	nft, ip := proctest.Need(t, "nft"), proctest.Need(t, "ip")
	if !inOwnNetwork(t) {
		return
	}
	h := newFirewalledHost(t, nft, ip, "allow: 192.0.2.9")
	h.run("nft add table inet others && "+refreshBans, 0, `^$`)
	h.wantAdmitted("192.0.2.7", "443")

	for i := range 25 {
		h.fail(1, fmt.Sprint("user", i), "192.0.2.7")
		h.fail(1, fmt.Sprint("user", i), "2001:db8:7::7")
	}
	h.run("slowdoor bans", 0, `^192.0.2.7 \d+\n2001:db8:7::/64 \d+\n$`)
	h.run("slowdoor bans --json", 0, `^{"bans":\[{"ip":"192.0.2.7","expires_in":\d+,"reason":"locked","guard":"login","rule":"ip"},.*"truncated":false}`)
	h.run(refreshBans+" && nft list table inet slowdoor", 0, `192.0.2.7 timeout [45]m`)
	h.wantDropped("192.0.2.7")
	h.wantDropped("2001:db8:7::8")
	h.wantAdmitted("192.0.2.8", "443")
	h.wantAdmitted("192.0.2.7", "22")

	// The blocks overlap each other, the locks, the allowed address and loopback.
	h.run("slowdoor block 192.0.2.0/24 --for 1m && slowdoor block 192.0.2.5-192.0.2.20 --for 366d && slowdoor block ::/0 && "+refreshBans, 0, ``)
	h.wantDropped("192.0.2.8")
	h.wantAdmitted("192.0.2.9", "443")
	must(net.Dial("tcp", "192.0.2.1:443")).Close() // the host's own address is blocked too

	h.run("slowdoor unblock 192.0.2.0/24 && slowdoor unblock 192.0.2.5-192.0.2.20 && slowdoor unblock ::/0 && "+refreshBans, 0, ``)
	h.wantAdmitted("192.0.2.8", "443")
	h.wantDropped("192.0.2.7")
	h.run("slowdoor locks release 192.0.2.7 && BAN_PORTS='22, 443' "+refreshBans, 0, ``)
	h.wantAdmitted("192.0.2.7", "443")
	if !h.isDropped("2001:db8:7::7", "22") {
		t.Error("BAN_PORTS has not added a port")
	}

	// Neither a wrong setting nor a server that is down changes the firewall.
	h.run("BAN_PORTS=no-such-port "+refreshBans, 1, `Error`)
	h.Stop()
	h.run(refreshBans, 1, `no answer from the server`)
	h.wantDropped("2001:db8:7::7")
	h.wantAdmitted("192.0.2.7", "443")
	h.run("nft list tables", 0, `table inet others`)
}
