package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/server/blocks"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A Target is a user, or an address, a network or a range.
type Target struct {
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

// Unblocked is the answer to a call that ends a block.
type Unblocked struct {
	Unblocked bool `json:"unblocked"`
}

func (t Target) parse() (blocks.Target, error) {
	switch {
	case (t.User == "") == (t.IP == "") || t.IP != "" && t.Realm != "":
		return blocks.Target{}, badRequest("Send either ip, or user with any realm.")
	case max(len(t.User), len(t.Realm)) > blocks.MaxName:
		return blocks.Target{}, badRequest(fmt.Sprintf("A blocked user or realm has at most %d bytes.", blocks.MaxName))
	case t.User != "":
		return blocks.Target{Realm: t.Realm, User: t.User}, nil
	}
	target, ok := blocks.Addresses(t.IP)
	if !ok {
		return target, badRequest("The field ip is not an address, a network or a range written FIRST-LAST.")
	}
	return target, nil
}

func newBlock(b blocks.Block) Block {
	return Block{Target{b.Realm, b.User, b.IP()}, web.Seconds(b.Left)}
}

func (a *API) listBlocks(w http.ResponseWriter, r *http.Request) error {
	params := r.URL.Query()
	name := cmp.Or(params.Get("guard"), config.DefaultGuard)
	if _, err := a.guard(name); err != nil {
		return err
	}
	guard := a.cfg.Settings.Guards[name]
	ip, err := optionalIP(params)
	if err != nil {
		return err
	}
	list, err := a.cfg.Blocks.List(r.Context())
	if err != nil {
		return err
	}
	login := blocks.LoginAt(&guard, slowdoor.Login{Realm: params.Get("realm"), User: params.Get("user"), IP: ip})
	if login.User != "" || ip.IsValid() {
		list = slices.DeleteFunc(list, func(b blocks.Block) bool { return !b.Covers(login) })
	}
	out := Blocks{Blocks: []Block{}, DryRun: guard.DryRun}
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
	target, err := req.parse()
	if err != nil {
		return err
	}
	if longest := web.Seconds(blocks.Longest); req.ExpiresIn < 1 || req.ExpiresIn > longest {
		return badRequest(fmt.Sprintf("The field expires_in must be from 1 to %d, which is 366 days.", longest))
	}
	block := blocks.Block{Target: target, Left: time.Duration(req.ExpiresIn) * time.Second}
	err = a.cfg.Blocks.Add(r.Context(), target, block.Left)
	if errors.Is(err, blocks.ErrTooMany) {
		return badRequest(fmt.Sprintf("There are %d blocks already. Lift some, or put networks in the setting deny.", blocks.MaxBlocks))
	}
	if err != nil {
		return err
	}
	a.cfg.Log.Info("blocked", append(target.LogAttrs(), "wait_seconds", req.ExpiresIn)...)
	return ok(w, newBlock(block))
}

func (a *API) unblock(w http.ResponseWriter, r *http.Request) error {
	params := r.URL.Query()
	target, err := Target{params.Get("realm"), params.Get("user"), params.Get("ip")}.parse()
	if err != nil {
		return err
	}
	n, err := a.lifter().Lift(r.Context(), target)
	if err != nil {
		return err
	}
	if n == 0 {
		return notFound("There is no block on exactly that.")
	}
	return ok(w, Unblocked{true})
}

// A Lifter ends blocks for an administrator, and logs that.
type Lifter struct {
	Blocks *blocks.Set
	Log    *slog.Logger
}

func (a *API) lifter() Lifter { return Lifter{a.cfg.Blocks, a.cfg.Log} }

// Lift ends the block on exactly a target, and returns how many there were.
func (l Lifter) Lift(ctx context.Context, target blocks.Target) (int, error) {
	return l.lift(ctx, func(t blocks.Target) bool { return t == target })
}

// LiftOwn lifts the blocks on a login's user and on its one address. A block on
// a network is about others too, so it stays.
func (l Lifter) LiftOwn(ctx context.Context, login blocks.Login) (int, error) {
	return l.lift(ctx, func(t blocks.Target) bool { return t.Covers(login) && t.Range.From() == t.Range.To() })
}

func (l Lifter) lift(ctx context.Context, match func(blocks.Target) bool) (int, error) {
	lifted, err := l.Blocks.Lift(ctx, match)
	for _, target := range lifted {
		l.Log.Info("unblocked", target.LogAttrs()...)
	}
	return len(lifted), err
}
