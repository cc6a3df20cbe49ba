package notice

import (
	"context"
	"errors"
	"fmt"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/wording"
)

// Hold is a [gate.Holder]. Unlike a notice, its mail is sent within the request, since the
// user is waiting for it and has to be told if it cannot be sent. The guard bounds how
// often that happens for one account.
func (n *Notifier) Hold(ctx context.Context, guardName string, attempt *slowdoor.Attempt, say *wording.Language) (waiting string, err error) {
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

	address, names, err := n.findAccount(ctx, mail, guard, login)
	if err != nil {
		return "", err
	}
	if address == "" {
		n.app.Log.Warn("confirmation_skipped", append(about, "message", "no address is known for this account, so its password was enough")...)
		return "", nil
	}
	hold, err := attempt.Hold(ctx, names...)
	if err != nil {
		return "", err
	}

	values := append(mailValues(say, mail, login.User, n.app.Now(), login.IP),
		"code", hold.Code, "link", site.ConfirmURL(hold.Token), "life", say.Wait(slowdoor.HoldLife))
	body := say.Text("mail.confirm.text", values...)
	if site.PublicURL != nil {
		body += "\n\n" + say.Text("mail.confirm.link", values...)
	}
	body += "\n\n" + say.Text("mail.confirm.advice", values...) + "\n"
	if err := sendMail(mail, address, say.Text("mail.confirm.subject", values...), body)(ctx); err != nil {
		return "", errors.Join(fmt.Errorf("sending the mail: %w", err), guard.Withdraw(ctx, hold))
	}
	return hold.Waiting, nil
}

// findAccount returns the address of a login's account, or "" if none is known. It also
// returns all the names under which the account can log in, the address first.
func (n *Notifier) findAccount(ctx context.Context, mail *config.Mail, guard *app.Guard, login slowdoor.Login) (address string, names []string, err error) {
	owners, err := n.possibleOwners(ctx, mail, guard, login.Realm, login.User)
	if err != nil {
		return "", nil, err
	}
	owner, err := chooseOwner(mail, guard, owners, login.User)
	if address = login.Email; owner != nil {
		address = owner.Email
	} else if address == "" {
		return "", nil, err
	}
	names = []string{address}
	for _, o := range owners {
		if o.HasAddress(address) {
			names = append(names, o.User)
		}
	}
	return address, names, nil
}
