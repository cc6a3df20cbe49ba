package api

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/web"
)

// An identityRequest says who has logged in, together with the field email.
type identityRequest struct {
	Account    string `json:"account"`
	AccountID  string `json:"account_id"`
	DeviceName string `json:"device_name"`
	NoDevice   bool   `json:"no_device"`
}

// longestAccountName is a little under what a profile can hold.
const longestAccountName = 250

func (req *identityRequest) identity(email string) (slowdoor.Identity, error) {
	if max(len(req.Account), len(req.AccountID), len(email)) > longestAccountName {
		return slowdoor.Identity{}, badRequest(fmt.Sprintf("The fields account, account_id and email have at most %d bytes each.", longestAccountName))
	}
	if email != "" && !strings.Contains(email, "@") {
		return slowdoor.Identity{}, badRequest("The field email is not an e-mail address.")
	}
	return slowdoor.Identity{Account: req.Account, ID: req.AccountID, Email: email, DeviceName: req.DeviceName, NoDevice: req.NoDevice}, nil
}

// Trusted is the answer to a call for trust.
type Trusted struct {
	Trusted    bool   `json:"trusted"`
	Device     string `json:"device,omitempty"`
	Blocked    bool   `json:"blocked,omitempty"`
	RetryAfter int64  `json:"retry_after,omitempty"`
}

func (a *API) trust(w http.ResponseWriter, r *http.Request) error {
	req, err := readJSON[struct {
		loginRequest
		identityRequest
	}](w, r)
	if err != nil {
		return err
	}
	g, login, err := a.readLogin(&req.loginRequest)
	if err != nil {
		return err
	}
	// Alone, a login's email is only for notices, and need not have been verified.
	if req.Account == "" {
		req.Email = ""
	}
	who, err := req.identity(req.Email)
	if err != nil {
		return err
	}
	result, err := g.TrustAs(r.Context(), login, who)
	if err != nil {
		return err
	}
	a.noteTrust(r, g, login)
	return ok(w, Trusted{result.Settled, result.Device, result.Blocked, web.Seconds(result.RetryAfter)})
}

// Forgotten is the answer to a call to forget.
type Forgotten struct {
	Forgotten   bool     `json:"forgotten"` // false if the name has not logged in at this guard
	Names       []string `json:"names,omitempty"`
	Devices     int      `json:"devices,omitempty"`
	Addresses   int      `json:"addresses,omitempty"`
	Alike       []string `json:"alike,omitempty"`
	OtherGuards []string `json:"trusted_at_other_guards,omitempty"`
}

func forget(w http.ResponseWriter, r *http.Request, g *app.Guard, login slowdoor.Login) error {
	done, err := g.Forget(r.Context(), login)
	if err != nil {
		return err
	}
	out := Forgotten{Forgotten: done.Known, Devices: len(done.Devices), Addresses: len(done.Addresses), Alike: done.Alike, OtherGuards: done.AtOtherGuards}
	if done.Known {
		out.Names = done.Names
	}
	return ok(w, out)
}

// A Revocation names a user, and one device or address.
type Revocation struct {
	Site   string `json:"site,omitempty"`
	Guard  string `json:"guard,omitempty"`
	Realm  string `json:"realm,omitempty"`
	User   string `json:"user"`
	Device string `json:"device_id,omitempty"`
	IP     string `json:"ip,omitempty"`
}

// Revoked is the answer to one.
type Revoked struct {
	Revoked bool `json:"revoked"`
}

func (a *API) revoke(w http.ResponseWriter, r *http.Request) error {
	req, err := readJSON[Revocation](w, r)
	if err != nil {
		return err
	}
	g, err := a.app.Current().Guard(req.Site, req.Guard)
	if err != nil {
		return err
	}
	first, _, _ := strings.Cut(req.IP, "/") // an IPv6 address is listed as its network
	ip, err := clientip.Parse(first)
	if err != nil && req.IP != "" {
		return badRequest("The field ip is not an IP address.")
	}
	if err := g.Revoke(r.Context(), slowdoor.Login{Site: g.Site.Name, Realm: req.Realm, User: req.User, IP: ip}, req.Device); err != nil {
		return err
	}
	return ok(w, Revoked{true})
}
