package admin

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/slowdoor/slowdoor/internal/server/api"
)

const entriesPath = "meta/login-rate-limit"

// A Subject is the user, the address or both that a call is about, and the guard to ask.
type Subject struct {
	Site  string `json:"site,omitempty"`
	Guard string `json:"guard,omitempty"`
	Realm string `json:"realm,omitempty"`
	User  string `json:"user,omitempty"`
	IP    string `json:"ip,omitempty"`
}

func (s Subject) query() url.Values {
	return atSite(s.Site, url.Values{"guard": {s.Guard}, "realm": {s.Realm}, "user": {s.User}, "ip": {s.IP}})
}

func atSite(site string, query url.Values) url.Values {
	if site != "" {
		query.Set("site", site)
	}
	return query
}

// A Filter selects a page of entries.
type Filter struct {
	All                  bool
	Rule, Search, Cursor string
	Limit                int
}

// List returns a page of the entries about s, or of all if it names nobody.
func (c *Client) List(ctx context.Context, s Subject, f Filter) (api.Listing, error) {
	query := s.query()
	maps.Copy(query, url.Values{"scope": {f.Rule}, "q": {f.Search}, "cursor": {f.Cursor}, "limit": {strconv.Itoa(f.Limit)}})
	if f.All {
		query.Set("include", "all")
	}
	return call[api.Listing](ctx, c, http.MethodGet, entriesPath, query, nil)
}

// Release removes the entries about s.
func (c *Client) Release(ctx context.Context, s Subject) (api.Cleared, error) {
	return call[api.Cleared](ctx, c, http.MethodPost, "release", nil, s)
}

// Clear removes all of a guard's entries.
func (c *Client) Clear(ctx context.Context, s Subject) (api.Cleared, error) {
	return call[api.Cleared](ctx, c, http.MethodDelete, entriesPath, atSite(s.Site, url.Values{"guard": {s.Guard}}), nil)
}

// Trust makes an address known for a user, and also makes a device token if one is wanted.
func (c *Client) Trust(ctx context.Context, s Subject, wantsToken bool) (api.Trusted, error) {
	return call[api.Trusted](ctx, c, http.MethodPost, "trust", nil, struct {
		Subject
		DeviceName string `json:"device_name"`
		NoDevice   bool   `json:"no_device"`
	}{s, "slowdoor trust", !wantsToken})
}

// Revoke takes its trust from a user's device, or else from the subject's address.
func (c *Client) Revoke(ctx context.Context, s Subject, device string) (api.Revoked, error) {
	return call[api.Revoked](ctx, c, http.MethodPost, "revoke", nil, api.Revocation{Site: s.Site, Guard: s.Guard, Realm: s.Realm, User: s.User, Device: device, IP: s.IP})
}

// Forget voids a user's devices and known addresses.
func (c *Client) Forget(ctx context.Context, s Subject) (api.Forgotten, error) {
	return call[api.Forgotten](ctx, c, http.MethodPost, "forget", nil, s)
}

// UnlockLink makes a link for a user.
func (c *Client) UnlockLink(ctx context.Context, s Subject) (api.UnlockLink, error) {
	return call[api.UnlockLink](ctx, c, http.MethodPost, "unlock-links", nil, s)
}

// PAM asks about a step of a login through PAM, or reports it.
func (c *Client) PAM(ctx context.Context, question api.PAMRequest) (api.Decision, error) {
	return call[api.Decision](ctx, c, http.MethodPost, "pam", nil, question)
}

// OtherGuards returns the names of the other guards at the subject's site.
func (c *Client) OtherGuards(ctx context.Context, s Subject) ([]string, error) {
	list, err := call[api.Guards](ctx, c, http.MethodGet, "guards", atSite(s.Site, url.Values{}), nil)
	return slices.DeleteFunc(list.Guards, func(name string) bool { return name == s.Guard }), err
}
