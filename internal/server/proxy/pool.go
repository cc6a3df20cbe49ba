package proxy

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/config"
)

// maxIdle is for all pools together. It fits in the files that the listeners leave spare.
const maxIdle = 768

// pools are those of the current upstreams. Each is made when it is first needed.
type pools struct {
	mu    sync.Mutex // for replacing the table
	table atomic.Pointer[poolTable]

	open     atomic.Int64 // connections
	requests atomic.Int64 // that are being forwarded
}

// A poolTable has a place for each upstream of some settings, by its key. It never changes.
type poolTable struct {
	settings *config.Config
	places   map[string]*atomic.Pointer[pool]
}

// find returns an upstream's pool.
func (ps *pools) find(settings *config.Config, to *config.Upstream) *pool {
	table := ps.table.Load()
	if table == nil || table.settings != settings {
		table = ps.follow(settings)
	}
	place := table.places[to.Key()]
	if place == nil { // a reload has removed the upstream since the request began
		gone := newPool(to, &ps.open)
		gone.transport.Load().DisableKeepAlives = true
		return gone
	}
	if place.Load() == nil {
		place.CompareAndSwap(nil, newPool(to, &ps.open))
	}
	return place.Load()
}

// follow keeps the pools whose upstreams are in new settings, and closes the others.
func (ps *pools) follow(settings *config.Config) *poolTable {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	old := ps.table.Load()
	if old == nil {
		old = &poolTable{}
	} else if old.settings == settings {
		return old
	}
	next := &poolTable{settings, map[string]*atomic.Pointer[pool]{}}
	for _, to := range settings.Upstreams() {
		if next.places[to.Key()] = old.places[to.Key()]; next.places[to.Key()] == nil {
			next.places[to.Key()] = new(atomic.Pointer[pool])
		}
	}
	ps.table.Store(next)
	for key, place := range old.places {
		if next.places[key] == nil {
			place.Load().closeIdle()
		}
	}
	return next
}

func (ps *pools) beginRequest() { ps.requests.Add(1) }

// endRequest closes the idle connections if there are too many. net/http can bound only
// those of one transport, and a burst of requests to each of many sites would leave more
// than the process has files for.
func (ps *pools) endRequest() {
	if busy := ps.requests.Add(-1); ps.open.Load()-busy > maxIdle {
		ps.closeIdle()
	}
}

func (ps *pools) closeIdle() {
	if table := ps.table.Load(); table != nil {
		for _, place := range table.places {
			place.Load().closeIdle()
		}
	}
}

// A pool is the connections to one app that all clients share. It lets an idle one
// go before the app does, since a POST on a connection that the app has just
// closed is lost, and cannot safely be sent again.
type pool struct {
	to        *config.Upstream
	open      *atomic.Int64
	transport atomic.Pointer[http.Transport]
	unpooled  *http.Transport // speaks HTTP/1.1, with a new connection for each request
}

func newPool(to *config.Upstream, open *atomic.Int64) *pool {
	p := &pool{to: to, open: open, unpooled: onlyHTTP1(newTransport(to, open))}
	p.unpooled.DisableKeepAlives = true
	p.transport.Store(newTransport(to, open))
	return p
}

func (p *pool) RoundTrip(r *http.Request) (*http.Response, error) {
	if wantsUpgrade(r) && p.to.MaySpeakHTTP2() {
		return p.unpooled.RoundTrip(r)
	}
	used := p.transport.Load()
	resp, err := used.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	// A transport's timeout cannot change, so a shorter one takes a new transport.
	if idle := safeIdle(resp.Header); idle < used.IdleConnTimeout {
		next := newTransport(p.to, p.open)
		if next.IdleConnTimeout = idle; p.transport.CompareAndSwap(used, next) {
			used.CloseIdleConnections()
		}
	}
	return resp, nil
}

// closeIdle does nothing for a nil pool.
func (p *pool) closeIdle() {
	if p != nil {
		p.transport.Load().CloseIdleConnections()
	}
}

// safeIdle returns half of the timeout in an answer's Keep-Alive header, if it has one.
func safeIdle(h http.Header) time.Duration {
	for _, line := range h["Keep-Alive"] {
		for parameter := range strings.SplitSeq(line, ",") {
			name, value, _ := strings.Cut(strings.TrimSpace(parameter), "=")
			if seconds, err := strconv.ParseUint(value, 10, 16); err == nil && strings.EqualFold(name, "timeout") {
				return max(time.Millisecond, time.Duration(seconds)*time.Second/2)
			}
		}
	}
	return longestIdle
}
