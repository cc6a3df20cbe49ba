package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
)

const (
	floodCallers  = 32
	rightPassword = "correct horse"

	floodSettings = `
listen: %s
upstream: %s
max_keys: %d
client_ip: {trusted_proxies: 127.0.0.1}
logins: [{match: POST /login, user: "form:user", secret: "form:password", success: {status: 302}}]`
)

// A flood is wrong guesses at the binary as fast as it takes them, each with a
// new name, password, address and subnet. Half the callers use the API, and half
// the proxy. Honest logins go on through both.
type flood struct {
	dir        scratch
	api, proxy string // addresses

	guesses, honest atomic.Int64
	challenged      atomic.Int64    // honest logins that had to solve a challenge
	refused         [3]atomic.Int64 // honest logins: by device, by address, and of new users
}

func runFlood(length time.Duration, maxKeys int) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("password") == rightPassword {
			http.Redirect(w, r, "/", http.StatusFound)
		}
	}))
	defer app.Close()
	f := &flood{dir: newScratch(), api: freeAddress(), proxy: freeAddress()}
	defer f.dir.remove()
	defer startServer(serveCommand(f.dir, f.api, fmt.Sprintf(floodSettings, f.proxy, app.URL, maxKeys)), f.proxy)()

	var callers sync.WaitGroup
	defer callers.Wait()
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	// A panic in a caller's own goroutine would leave the server running.
	call := func(work func()) {
		callers.Go(func() {
			defer func() { stop(fmt.Errorf("a caller has failed: %v", recover())) }()
			work()
		})
	}
	doors := []door{f.throughAPI, f.throughProxy}
	for i, enter := range doors {
		owner := slowdoor.Login{User: fmt.Sprint("owner", i), IP: netip.MustParseAddr("192.0.2.7"), Secret: rightPassword}
		device, _ := enter(owner)
		call(func() { f.logIn(ctx, enter, owner, device) })
	}
	for i := range floodCallers {
		call(func() {
			for ctx.Err() == nil {
				doors[i%len(doors)](attacker(int(f.guesses.Add(1))))
			}
		})
	}
	fmt.Printf("A flood on %s with max_keys: %d. Memory and goroutines are the most of each period.\n\n", processor(), maxKeys)
	f.watch(ctx, length)
}

// A door makes a whole login. It returns the device token that a success earns.
type door func(slowdoor.Login) (device string, succeeded bool)

func (f *flood) throughAPI(l slowdoor.Login) (string, bool) {
	var result struct{ Attempt, Device string }
	begun := callAPI(f.api, "attempts", fmt.Sprintf(`{"user":%q,"ip":"%v","secret":%q,"device":%q}`, l.User, l.IP, l.Secret, l.Device))
	if begun.status == http.StatusTooManyRequests {
		return "", false
	}
	check(json.Unmarshal(begun.expect(http.StatusOK).body, &result))
	outcome := `{"outcome":"failure"}`
	if l.Secret == rightPassword {
		outcome = `{"outcome":"success"}`
	}
	check(json.Unmarshal(callAPI(f.api, "attempts/"+result.Attempt, outcome).expect(http.StatusOK).body, &result))
	return result.Device, result.Device != ""
}

func (f *flood) throughProxy(l slowdoor.Login) (string, bool) {
	address, form := "http://"+f.proxy+"/login", url.Values{"user": {l.User}, "password": {l.Secret}}.Encode()
	header := http.Header{
		"Content-Type": {"application/x-www-form-urlencoded"}, "X-Forwarded-For": {l.IP.String()}, "Cookie": {"slowdoor_device=" + l.Device},
	}
	a := send(http.MethodPost, address, form, header)
	// A flood is a wave, so strangers are challenged. Honest ones solve it, and the guessers do not.
	if a.status == http.StatusTooManyRequests && l.Secret == rightPassword {
		var refusal struct{ Challenge *slowdoor.Challenge }
		check(json.Unmarshal(a.body, &refusal))
		if refusal.Challenge != nil {
			f.challenged.Add(1)
			header.Set("X-Slowdoor-Pass", must(challenge.Solve(context.Background(), *refusal.Challenge)))
			a = send(http.MethodPost, address, form, header)
		}
	}
	if a.status == http.StatusOK || a.status == http.StatusTooManyRequests {
		return "", false
	}
	return a.expect(http.StatusFound).cookies[0].Value, true
}

// logIn has an owner come from a new address with a known device, and from a known
// address without one, and has someone new come too. Each does five times a second.
func (f *flood) logIn(ctx context.Context, enter door, owner slowdoor.Login, device string) {
	for n := 0; ctx.Err() == nil; n++ {
		away := netip.AddrFrom4([4]byte{198, 18, byte(n >> 8), byte(n)})
		traveller := slowdoor.Login{User: owner.User, IP: away, Secret: rightPassword, Device: device}
		newcomer := slowdoor.Login{User: fmt.Sprint(owner.User, "-friend", n), IP: away, Secret: rightPassword}
		for kind, login := range []slowdoor.Login{traveller, owner, newcomer} {
			f.honest.Add(1)
			if _, succeeded := enter(login); !succeeded {
				f.refused[kind].Add(1)
			}
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// watch prints ten lines, from ten samples each.
func (f *flood) watch(ctx context.Context, length time.Duration) {
	fmt.Println("| Until | Guesses a second | Resident | Go's heap | Goroutines | State file | Log a second | Honest logins | Challenged | Refused: by device, by address, new |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|---|")
	size := func(name string) float64 { return float64(must(os.Stat(f.dir.path(name))).Size()) }
	var guessed, logged float64
	start, ticks := time.Now(), time.Tick(length/100)
	for range 10 {
		var resident, heap, goroutines float64
		began := time.Now()
		for range 10 {
			<-ticks
			check(context.Cause(ctx))
			metrics := get("http://" + f.api + "/metrics").expect(http.StatusOK).body
			resident = max(resident, gauge(metrics, "process_resident_memory_bytes"))
			heap, goroutines = max(heap, gauge(metrics, "go_memstats_heap_inuse_bytes")), max(goroutines, gauge(metrics, "go_goroutines"))
		}
		seconds, guesses, log := time.Since(began).Seconds(), float64(f.guesses.Load()), size("slowdoor.log")
		fmt.Printf("| %v | %.0f | %.0f MB | %.0f MB | %.0f | %.0f MB | %.0f kB | %d | %d | %d, %d, %d |\n",
			time.Since(start).Round(time.Second), (guesses-guessed)/seconds, resident/1e6, heap/1e6, goroutines, size("state.db")/1e6, (log-logged)/seconds/1e3,
			f.honest.Swap(0), f.challenged.Swap(0), f.refused[0].Swap(0), f.refused[1].Swap(0), f.refused[2].Swap(0))
		guessed, logged = guesses, log
	}
}

func gauge(metrics []byte, name string) float64 {
	return must(strconv.ParseFloat(string(regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindSubmatch(metrics)[1]), 64))
}
