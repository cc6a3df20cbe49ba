package learn

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// How much is remembered. A login needs far less; these only keep a page that
// polls from filling the memory.
const (
	maxForms    = 200
	maxHandouts = 50_000
	maxRoutes   = 200
	maxPerRoute = 20
)

// A history is what has passed through so far.
type history struct {
	requests int
	forms    []*form
	origins  map[string]origin        // of each value that the app has handed out
	pages    map[place]*url.URL       // the last page that had each place
	cookies  map[string]int           // the request that first sent or got each cookie
	routes   map[string][]*submission // the latest last
	runsPHP  bool
}

// An origin is where a value was first handed out.
type origin struct {
	place place
	order int
}

func newHistory() *history {
	return &history{origins: map[string]origin{}, pages: map[place]*url.URL{}, cookies: map[string]int{}, routes: map[string][]*submission{}}
}

// add notes what a request and its answer have shown.
func (h *history) add(s *submission) {
	h.requests++
	s.order = h.requests
	a := s.answer
	h.forms = append(h.forms, a.forms...)
	h.forms = h.forms[max(0, len(h.forms)-maxForms):]
	for _, out := range a.handouts {
		if len(h.origins) >= maxHandouts {
			break
		}
		// Of the places that have a value, an input is the one that a form posts.
		if first, known := h.origins[out.value]; !known || first.order == s.order && out.place.kind == inInput {
			h.origins[out.value] = origin{out.place, s.order}
		}
		if s.method == http.MethodGet {
			h.pages[out.place] = s.target
		}
	}
	for _, c := range slices.Concat(s.cookies(), a.LiveCookies()) {
		if h.cookies[c.Name] == 0 {
			h.cookies[c.Name] = s.order
		}
	}
	h.runsPHP = h.runsPHP || strings.Contains(a.Header.Get("X-Powered-By"), "PHP") || a.setsCookie("PHPSESSID")
}

// keep remembers a submission, and returns the earlier ones on its route, the latest first.
func (h *history) keep(route string, s *submission) (earlier []*submission) {
	kept, known := h.routes[route]
	if !known && len(h.routes) >= maxRoutes {
		oldest, order := "", s.order
		for other, list := range h.routes {
			if last := list[len(list)-1]; last.order < order {
				oldest, order = other, last.order
			}
		}
		delete(h.routes, oldest)
	}
	earlier = slices.Clone(kept)
	slices.Reverse(earlier)
	h.routes[route] = append(kept[max(0, len(kept)+1-maxPerRoute):], s)
	return earlier
}

// handedOut returns where the app had put a value before a request sent it.
func (h *history) handedOut(value string, s *submission) (place, bool) {
	if first, known := h.origins[value]; known && first.order < s.order {
		return first.place, true
	}
	// The cookie may be from before anything passed through here.
	for _, c := range s.cookies() {
		if decoded, _ := url.PathUnescape(c.Value); looksRandom(value) && (c.Value == value || decoded == value) {
			return place{inCookie, c.Name}, true
		}
	}
	return place{}, false
}

// formOf returns the form that a submission has most likely come from, or nil.
func (h *history) formOf(s *submission) (best *form) {
	bestScore := 0
	for _, f := range slices.Backward(h.forms) {
		typed, others, score := 0, 0, 0
		for _, fl := range s.fields {
			switch in, found := f.input(fl.source.Name); {
			case in.isTyped():
				typed++
			case found:
				others++
			}
		}
		if typed > 0 {
			// A form that was merely shown has inputs that were not sent.
			unsent := len(slices.DeleteFunc(slices.Clone(f.inputs), func(in input) bool { return !in.isTyped() })) - typed
			score = max(1, 4*typed+others-2*unsent)
			if f.action.Path == s.target.Path {
				score += 4
			}
		}
		if score > bestScore {
			best, bestScore = f, score
		}
	}
	return best
}
