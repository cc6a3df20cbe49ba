package notice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/wording"
)

func wantsOperatorMail(e *notice) bool { return e.Mail != nil && e.Mail.Operator != "" }

func wantsUserMail(e *notice) bool { return e.Mail != nil && e.concernsUser() }

func (n *Notifier) prepareOperatorMail(ctx context.Context, e *notice) ([]delivery, error) {
	if ok, err := n.withinThrottles(ctx, e, "", n.operator); !ok {
		return nil, err
	}
	// The subject has the notice's type, for mail filters to go by.
	subject := strings.TrimSpace(fmt.Sprint("slowdoor: ", typeOf(e), " ", e.Signal)) + e.atSite()
	body := describe(e).text + "\nAt most 10 mails on this topic are sent in an hour. The log has every event.\n"
	return []delivery{sendMail(e.Mail, e.Mail.Operator, subject, body)}, nil
}

func (n *Notifier) prepareUserMail(ctx context.Context, e *notice) (deliveries []delivery, err error) {
	owners, err := n.findOwners(ctx, e)
	if err != nil {
		return nil, fmt.Errorf("looking a user up: %w", err)
	}
	if len(owners) == 0 && e.Email != "" {
		owners = []config.Owner{{User: e.User, Email: e.Email}}
	}
	listed := len(owners)
	if owners, err = addLearnedOwners(ctx, e, owners); err != nil {
		return nil, fmt.Errorf("looking an account up: %w", err)
	}
	for i, owner := range owners {
		recipient := strings.ToLower(owner.Email)
		if i >= listed {
			// An address is one account's among a site's users. Whoever has entered it at
			// another site must not use up its mails here.
			recipient = fmt.Sprintf("%q %q %q", e.guard.Settings.Users, ident.CountedRealm(e.Realm), recipient)
		}
		if ok, err := n.withinThrottles(ctx, e, recipient, n.userHourly, n.userDaily); err != nil {
			return deliveries, err
		} else if ok {
			subject, body := userMailText(ctx, e, owner.User)
			deliveries = append(deliveries, sendMail(e.Mail, owner.Email, subject, body))
		}
	}
	return deliveries, nil
}

func userMailText(ctx context.Context, e *notice, user string) (subject, body string) {
	say := e.Mail.Language
	values := mailValues(say, e.Mail, user, e.Time, e.IP)
	if e.topic == newDevice {
		return say.Text("mail.new_device.subject", values...), say.Text("mail.new_device.text", values...) + "\n"
	}
	body = say.Text("mail.locked.text", values...) + "\n\n"
	if link := e.unlockURL(ctx, user); link != "" {
		body += say.Text("mail.locked.link", "link", link) + "\n\n"
	}
	return say.Text("mail.locked.subject", values...), body + say.Text("mail.locked.advice") + "\n"
}

// mailValues returns the placeholders {site}, {user} and {when} of a user's mail. The name
// is quoted, since a client may have chosen it.
func mailValues(say *wording.Language, m *config.Mail, user string, at time.Time, from netip.Addr) []string {
	clock := at.UTC().Format("2006-01-02 15:04")
	when := say.Text("mail.when", "time", clock)
	if from.IsValid() {
		when = say.Text("mail.when_and_where", "time", clock, "ip", from.String())
	}
	return []string{"site", m.Site, "user", strconv.Quote(user), "when", when}
}

func sendMail(m *config.Mail, to, subject, body string) delivery {
	return func(ctx context.Context) error {
		msg := mail.NewMsg(mail.WithNoDefaultUserAgent())
		if err := errors.Join(msg.From(m.From), msg.To(to)); err != nil {
			return deliveryError{error: err, final: true}
		}
		msg.Subject(subject)
		msg.SetGenHeader("Auto-Submitted", "auto-generated")
		msg.SetBodyString(mail.TypeTextPlain, body)

		client, err := mail.NewClient(m.Server.Hostname(), mailOptions(m)...)
		if err != nil {
			return deliveryError{error: err, final: true}
		}
		err = client.DialAndSendWithContext(ctx, msg)
		if msg.IsDelivered() {
			return nil // only closing the connection can have failed, and a retry would send it twice
		}
		if rejected, ok := errors.AsType[*mail.SendError](err); ok {
			return deliveryError{error: err, final: rejected.ErrorCode() >= 500}
		}
		return err
	}
}

// mailOptions insist on TLS, except to this machine: a mail holds an unlock link.
func mailOptions(m *config.Mail) []mail.Option {
	host, port, security := m.Server.Hostname(), "587", mail.WithTLSPolicy(mail.TLSMandatory)
	login := mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover)
	if ip, _ := netip.ParseAddr(host); m.Server.Scheme == "smtps" {
		port, security = "465", mail.WithSSL()
	} else if ip.IsLoopback() || host == "localhost" {
		port, security = "25", mail.WithTLSPolicy(mail.NoTLS)
		// Without TLS, discovery leaves out the two mechanisms that most servers have.
		login = mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlainNoEnc, mail.SMTPAuthLoginNoEnc)
	}
	number, _ := strconv.Atoi(cmp.Or(m.Server.Port(), port)) // NewClient rejects a bad one
	options := []mail.Option{security, mail.WithPort(number), mail.WithTimeout(sendTimeout)}
	if user := m.Server.User.Username(); user != "" {
		options = append(options, login, mail.WithUsername(user), mail.WithPassword(m.Password))
	}
	return options
}
