package notice

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// Hold is a [gate.Holder]. Unlike a notice, its mail is sent within the request, since the
// user is waiting for it and has to be told if it cannot be sent. The guard bounds how
// often that happens for one account.
func (n *Notifier) Hold(ctx context.Context, request gate.HoldRequest) (waiting string, err error) {
	guardName, attempt, say := request.Guard, request.Attempt, request.Language
	login := attempt.Login()
	guard, _ := n.app.Current().Guard(login.Site, guardName) // it is nil if a reload has removed it
	about := []any{"guard", guardName}
	if guard != nil {
		about = guard.LogAttrs()
	}
	about = append(about, "user", ident.ClipName(login.User), "ip", login.IP) // the password was right, so this is a name
	defer func() {
		if _, tooMany := errors.AsType[*slowdoor.RefusedError](err); err != nil && !tooMany {
			n.app.Log.Error("confirmation_failed", append(about, "error", err)...)
		}
	}()
	if guard == nil || guard.Site.Notices.Mail == nil {
		return "", errors.New("the settings have changed")
	}
	site, mail := guard.Site, guard.Site.Notices.Mail

	account, err := n.findAccount(ctx, mail, guard, request)
	if err != nil {
		return "", err
	}
	if account.address == "" {
		n.app.Log.Warn("confirmation_skipped", append(about, "message", "no address is known for this account, so its password was enough")...)
		return "", nil
	}
	hold, err := attempt.Hold(ctx, account.names...)
	if err != nil {
		return "", err
	}
	if account.isUnreachable {
		return "", errors.Join(gate.ErrAmbiguous, guard.Withdraw(ctx, hold)) // its names stay marked
	}

	values := append(mailValues(say, mail, login.User, n.app.Now(), login.IP),
		"code", hold.Code, "link", site.ConfirmURL(hold.Token), "life", say.Wait(slowdoor.HoldLife))
	body := say.Text("mail.confirm.text", values...)
	if site.PublicURL != nil {
		body += "\n\n" + say.Text("mail.confirm.link", values...)
	}
	body += "\n\n" + say.Text("mail.confirm.advice", values...) + "\n"
	if err := sendMail(mail, account.address, say.Text("mail.confirm.subject", values...), body)(ctx); err != nil {
		return "", errors.Join(fmt.Errorf("sending the mail: %w", err), guard.Withdraw(ctx, hold))
	}
	return hold.Waiting, nil
}

// A heldAccount is what is known of the account whose login is to be held.
type heldAccount struct {
	name    string // its own
	address string // empty if none is known

	// The names to mark: all under which it can log in, after the one that bounds its mails.
	names []string

	isUnreachable bool // the typed name is an address, and not one that the mail can go to
}

// findAccount asks users_file or users_url first, and then goes by what the app has said.
func (n *Notifier) findAccount(ctx context.Context, mail *config.Mail, guard *app.Guard, request gate.HoldRequest) (heldAccount, error) {
	login := request.Attempt.Login()
	learned, err := learnedForHold(ctx, guard, request)
	if err != nil {
		return heldAccount{}, err
	}
	owners, err := n.possibleOwners(ctx, mail, guard, login.Realm, login.User)
	if err != nil {
		return heldAccount{}, err
	}
	var address string
	switch owner, err := chooseOwner(mail, guard, owners, login.User); {
	case owner != nil && (learned.address == "" || isSure(mail, guard, owner, login.User, learned.name)):
		address = owner.Email
	case login.Email != "" && request.Who.Email == "":
		address = login.Email
	case learned.address != "":
		learned.names = append([]string{mailBudget(learned.name)}, learned.names...)
		return learned, nil
	default:
		return heldAccount{}, err
	}
	names := []string{address}
	for _, o := range owners {
		if o.HasAddress(address) {
			names = append(names, o.User)
		}
	}
	return heldAccount{name: learned.name, address: address, names: append(names, learned.names...)}, nil
}

// mailBudget returns the name under which an account's held logins are bounded. Its own name or
// address will not do: users choose those, and names that look alike share their marks, so
// that _mara@example.org could use up the mails of mara@example.org.
func mailBudget(account string) string {
	return fmt.Sprintf("account:%x", sha256.Sum256([]byte(account)))
}
