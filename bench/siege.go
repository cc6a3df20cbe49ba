package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	siegeOwners = 10
	ownerPause  = 200 * time.Millisecond
	ownerWait   = 10 * time.Second // after which a login has failed

	// The cap is kept by a watcher, which needs no privileges. The server is told of it as
	// it would tell itself in a container, by a limit for Go of nine tenths.
	memoryCap     = 512 << 20
	watchInterval = 10 * time.Millisecond

	siegeSettings = `
listen: %s
upstream: %s
store: %s
logins: [{match: POST /login, user: "form:user", secret: "form:password", success: {status: 302}}]`
)

// A siege is clients who try to take all of the binary's connections, memory and
// processor time, while owners log in. It needs Linux, where all of 127.0.0.0/8 is loopback.
type siege struct {
	dir        scratch
	api, proxy string // addresses
	devices    [siegeOwners]string

	peak  atomic.Int64 // resident bytes
	ended atomic.Pointer[string]
}

// runSiege prints a table, and returns an error unless the server has held.
func runSiege(length time.Duration, store, binary string) error {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("password") == rightPassword {
			http.Redirect(w, r, "/", http.StatusFound)
		}
	}))
	defer app.Close()
	fmt.Printf("A siege on %s, with the store %s. Memory is the most since the start.\n\n", processor(), store)
	if store == "valkey" {
		address, stop := startValkey()
		defer stop()
		store = "valkey://" + address
	}

	s := &siege{dir: newScratch(), api: freeAddress(), proxy: freeAddress()}
	defer s.dir.remove()
	cmd := serveCommand(s.dir, s.api, fmt.Sprintf(siegeSettings, s.proxy, app.URL, store))
	cmd.Path = cmp.Or(binary, cmd.Path)
	cmd.Env = append(cmd.Env, "SLOWDOOR_SECRET="+strings.Repeat("s", 32), fmt.Sprint("GOMEMLIMIT=", memoryCap/10*9))
	defer startServer(cmd, s.proxy)()
	ctx, stopWatching := context.WithCancel(context.Background())
	defer stopWatching()
	go s.watchMemory(ctx, cmd.Process)

	for i := range s.devices {
		s.devices[i] = must(s.logIn(i, net.IPv4(127, 1, 0, byte(i+1))))
	}
	fmt.Println("| Attackers | Their connections | Shed | Owners' logins | Failed | Median | 99th percentile | Slowest | Outages | Resident |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|---|")
	return errors.Join(s.phase(0, length/4), s.phase(1, length/2), s.phase(200, length/2))
}

var residentPeak = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// watchMemory kills the server if it is ever over the cap. It reads the kernel's record of
// the peak, so it misses nothing between two looks.
func (s *siege) watchMemory(ctx context.Context, server *os.Process) {
	for ; ctx.Err() == nil; time.Sleep(watchInterval) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Pid)) // an error has no figure either
		figure := residentPeak.FindSubmatch(status)
		if figure == nil {
			s.ended.Store(new("the server has exited"))
			return
		}
		if s.peak.Store(must(strconv.ParseInt(string(figure[1]), 10, 64)) << 10); s.peak.Load() > memoryCap {
			s.ended.Store(new("the server went over the cap, and was killed"))
			check(server.Kill())
			return
		}
	}
}

// phase prints one line of the table.
func (s *siege) phase(attackers int, length time.Duration) error {
	if s.ended.Load() != nil {
		return nil // an earlier phase has said so
	}
	shedBefore, outagesBefore := s.readLog()
	ctx, stop := context.WithTimeout(context.Background(), length)
	defer stop()
	var (
		everyone    sync.WaitGroup
		connections atomic.Int64
	)
	if attackers > 0 {
		everyone.Go(func() { s.attack(ctx, attackers, &connections) })
	}
	times, failures := s.logInThroughout(ctx)
	everyone.Wait()

	shed, outages := s.readLog()
	slices.Sort(times)
	percentile := func(p int) time.Duration { return times[(len(times)-1)*p/100].Round(100 * time.Microsecond) }
	fmt.Printf("| %d | %d | %d | %d | %d | %v | %v | %v | %d | %d MiB |\n", attackers, connections.Load(), shed-shedBefore,
		len(times), len(failures), percentile(50), percentile(99), percentile(100), outages-outagesBefore, s.peak.Load()>>20)

	var problems []error
	if why := s.ended.Load(); why != nil {
		problems = append(problems, errors.New(*why))
	}
	if len(failures) > 0 {
		problems = append(problems, fmt.Errorf("%d logins have failed, the first with: %w", len(failures), failures[0]))
	}
	if outages > outagesBefore {
		problems = append(problems, errors.New("the server has declared an outage"))
	}
	return errors.Join(problems...)
}

var shedCount = regexp.MustCompile(`msg=connections_shed .*count=(\d+)`)

func (s *siege) readLog() (shed, outages int) {
	log := must(os.ReadFile(s.dir.path("slowdoor.log")))
	for _, m := range shedCount.FindAllSubmatch(log, -1) {
		shed += must(strconv.Atoi(string(m[1])))
	}
	return shed, bytes.Count(log, []byte("msg=store_failed"))
}

// logInThroughout has each owner come again and again with a known device, from a new address.
func (s *siege) logInThroughout(ctx context.Context) (times []time.Duration, failures []error) {
	var (
		mu     sync.Mutex
		owners sync.WaitGroup
	)
	for owner := range siegeOwners {
		owners.Go(func() {
			time.Sleep(ownerPause / siegeOwners * time.Duration(owner))
			for n := 0; ctx.Err() == nil; n++ {
				start := time.Now()
				_, err := s.logIn(owner, net.IPv4(127, 2, byte(owner), byte(1+n%250)))
				mu.Lock()
				if times = append(times, time.Since(start)); err != nil {
					failures = append(failures, err)
				}
				mu.Unlock()
				time.Sleep(ownerPause)
			}
		})
	}
	owners.Wait()
	return times, failures
}

// logIn makes one try on a new connection, and returns the device cookie.
func (s *siege) logIn(owner int, from net.IP) (string, error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: from}}
	browser := http.Client{
		Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true},
		Timeout:   ownerWait, CheckRedirect: client.CheckRedirect,
	}
	form := fmt.Sprintf("user=owner%d&password=%s", owner, strings.ReplaceAll(rightPassword, " ", "+"))
	req := must(http.NewRequest(http.MethodPost, "http://"+s.proxy+"/login", strings.NewReader(form)))
	req.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Cookie": {"slowdoor_device=" + s.devices[owner]}}
	resp, err := browser.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return "", err
	}
	if resp.StatusCode != http.StatusFound || len(resp.Cookies()) == 0 {
		return "", fmt.Errorf("the answer %s", resp.Status)
	}
	return resp.Cookies()[0].Value, nil
}
