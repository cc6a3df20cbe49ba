package metrics

import (
	"strings"
	"sync"
)

// maxUnlistedSites is how many sites can get a label by appearing in events.
const maxUnlistedSites = 1024

// A siteSet bounds the values of the label site. A program may take a login's site from the
// request's Host header, and a client could then make any number of series.
type siteSet struct {
	labels sync.Map // from a site to its label

	mu       sync.Mutex
	unlisted int
}

// add returns a site's label, whatever the bound.
func (s *siteSet) add(site string) string {
	// The copy lets go of the request, and Prometheus panics at a label that is not UTF-8.
	site = strings.Clone(site)
	label := strings.ToValidUTF8(site, "\uFFFD")
	s.labels.Store(site, label)
	return label
}

// label returns a site's label, which is empty if there is no room for it.
func (s *siteSet) label(site string) string {
	if site == "" {
		return ""
	}
	if label, ok := s.labels.Load(site); ok {
		return label.(string)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if label, ok := s.labels.Load(site); ok { // another event has just added it
		return label.(string)
	}
	if s.unlisted == maxUnlistedSites {
		return ""
	}
	s.unlisted++
	return s.add(site)
}
