package api

import (
	"fmt"
	"net/http"
	"time"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A Target is a user, or an address, a network or a range.
type Target struct {
	Site  string `json:"site,omitempty"` // in an answer, the name of the user's set of users
	Realm string `json:"realm,omitempty"`
	User  string `json:"user,omitempty"`
	IP    string `json:"ip,omitempty"`
}

// A Block is a target that is shut out for some seconds more.
type Block struct {
	Target
	ExpiresIn int64 `json:"expires_in"`
}

// Blocks is the list of blocks.
type Blocks struct {
	Blocks []Block `json:"blocks"`
	DryRun bool    `json:"dry_run,omitempty"` // they are only reported
}

// Blocked is the answer to a call that makes a block.
type Blocked struct {
	Block
	Names []string `json:"names,omitempty"` // those of the user's account, if it has several
}

// Unblocked is the answer to a call that ends a block.
type Unblocked struct {
	Unblocked bool     `json:"unblocked"`
	Names     []string `json:"names,omitempty"`
}

func newBlock(b app.Block) Block {
	return Block{Target{b.Users, b.Realm, b.User, b.IP()}, web.Seconds(b.Left)}
}

func (a *API) listBlocks(w http.ResponseWriter, r *http.Request) error {
	g, login, err := a.loginIn(r.URL.Query())
	if err != nil {
		return err
	}
	list, err := g.Blocks(r.Context(), login)
	if err != nil {
		return err
	}
	out := Blocks{Blocks: []Block{}, DryRun: g.Settings.DryRun}
	for _, b := range list {
		out.Blocks = append(out.Blocks, newBlock(b))
	}
	return ok(w, out)
}

func (a *API) block(w http.ResponseWriter, r *http.Request) error {
	req, err := readJSON[Block](w, r)
	if err != nil {
		return err
	}
	target, err := a.app.Current().ParseTarget(req.Site, req.Realm, req.User, req.IP)
	if err != nil {
		return err
	}
	if longest := web.Seconds(app.LongestBlock); req.ExpiresIn < 1 || req.ExpiresIn > longest {
		return badRequest(fmt.Sprintf("The field expires_in must be from 1 to %d, which is 366 days.", longest))
	}
	length := time.Duration(req.ExpiresIn) * time.Second
	targets, err := a.app.Block(r.Context(), target, length)
	if err != nil {
		return err
	}
	return ok(w, Blocked{newBlock(app.Block{Target: target, Left: length}), severalNames(targets)})
}

func (a *API) unblock(w http.ResponseWriter, r *http.Request) error {
	params := r.URL.Query()
	target, err := a.app.Current().TargetToLift(params.Get("site"), params.Get("realm"), params.Get("user"), params.Get("ip"))
	if err != nil {
		return err
	}
	lifted, err := a.app.Unblock(r.Context(), target)
	if err != nil {
		return err
	}
	if len(lifted) == 0 {
		return notFound("There is no block on exactly that.")
	}
	return ok(w, Unblocked{true, severalNames(lifted)})
}

// severalNames returns the targets' users, unless there is only one.
func severalNames(targets []app.Target) []string {
	if len(targets) < 2 {
		return nil
	}
	return each(targets, func(t app.Target) string { return t.User })
}
