package store

// A Store is a backend as guards, limits and side state use it. If the backend
// is shared, the store also has a standby in this process for its outages.
type Store struct {
	Backend
	standby *standby // nil unless the backend is shared
}

// A Handle is embedded in the public Store type. It has no exported method, so
// programs cannot look inside, while this module's packages can with [Of].
type Handle struct{ store Store }

func (h *Handle) handle() *Handle { return h }

// A Holder is anything that embeds a [Handle], which is to say a *slowdoor.Store.
type Holder interface{ handle() *Handle }

// Attach makes a new public store stand for a backend, and returns it.
func Attach[H Holder](h H, b Backend) H {
	s := Store{Backend: b}
	if shared, ok := b.(Shared); ok {
		s.standby = newStandby(shared)
	}
	h.handle().store = s
	return h
}

// Of returns what a public store stands for.
func Of(h Holder) *Store { return &h.handle().store }

// Announce is [Shared.Announce], and does nothing for a store that is not shared.
func (s *Store) Announce(name string, terms Terms) {
	if shared, ok := s.Backend.(Shared); ok {
		shared.Announce(name, terms)
	}
}
