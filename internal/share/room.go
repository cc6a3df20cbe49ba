// Package share divides a server's connections, memory and processor time among its
// clients, so that no client can take them from the others.
//
// Nothing is held back while there is enough: one address may be a whole office, and can
// use all that is free. When room runs out, the heaviest client loses its idlest
// connection. When requests queue to be parsed, the client that has had least goes first.
//
// A client is an IPv4 address or an IPv6 /48. A trusted proxy is no client. Each of its
// connections belongs to the client of the request on it, and counts alone in between.
//
// An HTTP/2 connection has many requests at once. Each is counted as a connection with one
// request would be, and the connection that carries them is counted besides.
package share

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// A Resource is something that a listener can run out of.
type Resource int

// The resources.
const (
	// Connections are weighed by their buffers, their files and their number.
	Connections Resource = iota
	// RequestMemory is what requests' headers and buffered bodies take beyond the ordinary.
	RequestMemory
	resources
)

func (r Resource) String() string { return [...]string{"connections", "request_memory"}[r] }

// A Shedding is some connections that were closed together to make room.
type Shedding struct {
	For      Resource
	Count    int
	Heaviest netip.Addr // the address that lost the first of them
}

// A stage is which side a connection waits for.
type stage int

const (
	waiting stage = iota // for the client to send a request, or the rest of one
	busy                 // with a request, which may be a long download or a WebSocket
	stages
)

// A client is an address, or else one connection whose client is not known.
type client struct {
	address ident.AddressKey
	alone   uint64 // the connection's number
}

// A claim is what one connection or stream holds, and for whom.
type claim struct {
	client client
	ip     netip.Addr // for the log
	stage  stage
	weight [resources]int64

	// A trusted proxy's HTTP/2 connection goes last, since many clients' requests would go with it.
	carriesOthers bool
}

// A room keeps the accounts of one listener's connections.
type room struct {
	limit  [resources]int64
	onShed func(Shedding)

	mu     sync.Mutex
	claims map[*holder]*claim
	used   [resources][stages]int64
}

func (r *room) enter(c *holder) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.claims[c] = &claim{}
}

// update changes a connection's claim, and sheds connections if it does not fit.
// This one may be among them.
func (r *room) update(c *holder, next claim) {
	var sheddings []Shedding
	r.mu.Lock()
	if held := r.claims[c]; held != nil {
		r.count(held, -1)
		*held = next
		r.count(held, +1)
	}
	for res := range resources {
		for r.excess(res) > 0 {
			sheddings = append(sheddings, r.shed(res))
		}
	}
	r.mu.Unlock()
	for _, s := range sheddings {
		r.onShed(s)
	}
}

func (r *room) leave(c *holder) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(c)
}

func (r *room) remove(c *holder) {
	if held := r.claims[c]; held != nil {
		r.count(held, -1)
		delete(r.claims, c)
	}
}

func (r *room) count(c *claim, sign int64) {
	for res, weight := range c.weight {
		r.used[res][c.stage] += sign * weight
	}
}

func (r *room) excess(res Resource) int64 {
	return r.used[res][waiting] + r.used[res][busy] - r.limit[res]
}

// shed closes connections of one stage. Waiting ones go first, since losing one seldom
// loses anything. But they keep a quarter of the room, or whoever had filled it with busy
// connections would shut out every newcomer.
//
// Choosing means sorting all connections, so it frees a 32nd of the room at a time. In
// return, there is no order to keep up while there is room.
func (r *room) shed(res Resource) Shedding {
	from := busy
	if r.used[res][waiting] > r.limit[res]/4 {
		from = waiting
	}
	victims := r.inOrderOfLoss(res, from)
	s := Shedding{For: res, Heaviest: victims[0].ip}
	for _, v := range victims {
		if r.excess(res) <= -r.limit[res]/32 {
			break
		}
		r.remove(v.holder)
		v.holder.cut()
		s.Count++
	}
	return s
}

type candidate struct {
	*claim
	holder     *holder
	lastActive int64
	// clientWeight is what the client holds once its idler connections have gone.
	clientWeight int64
}

// inOrderOfLoss returns the order that comes of taking, again and again, the idlest
// connection of the heaviest client.
func (r *room) inOrderOfLoss(res Resource, from stage) []*candidate {
	var all []*candidate
	for c, held := range r.claims {
		if held.stage == from && held.weight[res] > 0 {
			all = append(all, &candidate{claim: held, holder: c, lastActive: c.lastActive.Load()})
		}
	}
	idlestFirst := func(a, b *candidate) int { return cmp.Compare(a.lastActive, b.lastActive) }
	slices.SortFunc(all, idlestFirst)
	weights := map[client]int64{}
	for _, c := range slices.Backward(all) {
		weights[c.client] += c.weight[res]
		if !c.carriesOthers {
			c.clientWeight = weights[c.client]
		}
	}
	slices.SortFunc(all, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(b.clientWeight, a.clientWeight), idlestFirst(a, b))
	})
	return all
}
