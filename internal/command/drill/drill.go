// Package drill has two fixed self-tests of a login of one's own. Neither can guess
// a password.
//
// [Run] makes up every name and password, and sees whether guessing is stopped.
// [Account.Run] locks a test account, and sees whether its right password still
// gets in at any door, in any disguise.
package drill

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// Options say where the login is.
type Options struct {
	URL                      *url.URL
	UserField, PasswordField string // by default the form's own
	JSON                     bool   // send JSON, not a form

	// Wait returns after a span, or when ctx ends.
	Wait func(context.Context, time.Duration)
	// Report gets each line as it is known.
	Report func(Line)
}

// A Line is the result of one test.
type Line struct {
	Passed     bool
	Test, Seen string
}

// Requests is how many logins a drill sends.
const Requests = 2 + burst + onOneName + forged + names

const (
	burst     = 25
	onOneName = 20
	forged    = 10
	names     = 50

	// A test passes if at most so many wrong passwords are checked.
	mostOnOneName = 10
	mostNames     = 30
)

type drill struct {
	Options
	client http.Client
	form   form
	wrong  answer // the first wrong password's
}

type answer struct {
	status int
	header http.Header
	body   []byte
	url    *url.URL
}

// Run makes the tests, in an order in which an address's lock comes late.
func Run(ctx context.Context, opts Options) error {
	d := &drill{Options: opts}
	transport := &http.Transport{} // with no proxy, so that only this host is reached
	defer transport.CloseIdleConnections()
	d.client = http.Client{Transport: transport, CheckRedirect: d.checkRedirect, Timeout: 30 * time.Second}
	for _, step := range []func(context.Context) error{d.compareNames, d.inParallel, d.oneName, d.manyNames, d.forgedAddresses} {
		if err := d.newSession(ctx); err != nil {
			return err
		}
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *drill) send(req *http.Request) (answer, error) {
	req.Header.Set("User-Agent", "slowdoor-drill")
	resp, err := d.client.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	return answer{resp.StatusCode, resp.Header, body, resp.Request.URL}, err
}

func invent() string { return "drill-" + strings.ToLower(rand.Text()[:12]) }

func (d *drill) guess(ctx context.Context, user, claimedAddress string) (answer, error) {
	fields := maps.Clone(d.form.hidden)
	fields.Set(d.form.user, user)
	fields.Set(d.form.password, rand.Text())
	body, contentType := []byte(fields.Encode()), "application/x-www-form-urlencoded"
	if d.JSON {
		body, _ = json.Marshal(map[string]string{d.form.user: user, d.form.password: rand.Text()}) // it has only strings
		contentType = "application/json"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, d.form.action.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("Referer", d.URL.Scheme+"://"+d.URL.Host+d.URL.EscapedPath())
	if claimedAddress != "" {
		req.Header.Set("X-Forwarded-For", claimedAddress)
		req.Header.Set("X-Real-IP", claimedAddress)
	}
	return d.send(req)
}

var refusals = []int{http.StatusForbidden, http.StatusLocked, http.StatusTooManyRequests, http.StatusServiceUnavailable}

// checked makes n guesses, and returns how many were not refused.
func (d *drill) checked(ctx context.Context, n int, next func(i int) (user, claimedAddress string)) (checked int, err error) {
	for i := range n {
		user, claimed := next(i)
		a, err := d.guess(ctx, user, claimed)
		if err != nil {
			return 0, err
		}
		if a.status == d.wrong.status || !slices.Contains(refusals, a.status) {
			checked++
		}
	}
	return checked, nil
}

func always(user string) func(int) (string, string) {
	return func(int) (string, string) { return user, "" }
}

func (d *drill) compareNames(ctx context.Context) (err error) {
	first, second := invent(), invent()+"@example.invalid"
	if d.wrong, err = d.guess(ctx, first, ""); err != nil {
		return err
	}
	switch status := d.wrong.status; {
	case status == http.StatusTooManyRequests:
		return errors.New("the first login was refused already; wait for this address's lock to end, or release it")
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusUnsupportedMediaType || status >= http.StatusInternalServerError:
		return fmt.Errorf("a login posted to %s got status %d; give the URL of the login page, or of a JSON login with --json-body", d.form.action.Redacted(), status)
	}
	other, err := d.guess(ctx, second, "")
	if err != nil {
		return err
	}
	if other.status == http.StatusForbidden && d.wrong.status != other.status {
		return errors.New("the second login got 403, so the form's token seems to work only once, and refusals cannot be told from that")
	}
	// Pages have tokens and clocks in them, so only the shape can be compared.
	shape := func(a answer) string {
		target, _, _ := strings.Cut(a.header.Get("Location"), "?")
		return strings.TrimSpace(fmt.Sprint("status ", a.status, " ", target))
	}
	same := shape(d.wrong) == shape(other)
	d.Report(Line{same, "two invented names get the same answer", shape(d.wrong) + ", and " + shape(other)})
	return nil
}

func (d *drill) inParallel(ctx context.Context) error {
	var (
		wg     sync.WaitGroup
		counts [burst]int
		errs   [burst]error
		user   = always(invent())
	)
	for i := range burst {
		wg.Go(func() { counts[i], errs[i] = d.checked(ctx, 1, user) })
	}
	wg.Wait()
	total := 0
	for i, n := range counts {
		if errs[i] != nil {
			return errs[i]
		}
		total += n
	}
	d.Report(Line{total <= mostOnOneName, fmt.Sprint(burst, " guesses at once"), fmt.Sprint(total, " were checked")})
	return nil
}

func (d *drill) oneName(ctx context.Context) error {
	user := invent()
	before, err := d.checked(ctx, onOneName/2, always(user))
	if err != nil {
		return err
	}
	d.Wait(ctx, time.Until(time.Now().Truncate(time.Minute).Add(time.Minute+time.Second)))
	if err := d.newSession(ctx); err != nil {
		return err
	}
	after, err := d.checked(ctx, onOneName/2, always(user))
	if err != nil {
		return err
	}
	// A counter that starts over on the minute, or lives in the session, would check as many again.
	d.Report(Line{before+after <= mostOnOneName && (after == 0 || after < before), fmt.Sprint(onOneName, " guesses at one name, across a minute's end"),
		fmt.Sprintf("%d were checked before it and %d after", before, after)})
	return nil
}

// forgedAddresses uses new names, so that only the address's own lock can stop them.
func (d *drill) forgedAddresses(ctx context.Context) error {
	n, err := d.checked(ctx, forged, func(i int) (string, string) { return invent(), fmt.Sprintf("198.18.%d.1", i) })
	if err == nil {
		d.Report(Line{n == 0, fmt.Sprint(forged, " more, with a forged X-Forwarded-For"), fmt.Sprint(n, " were checked")})
	}
	return err
}

func (d *drill) manyNames(ctx context.Context) error {
	n, err := d.checked(ctx, names, func(int) (string, string) { return invent(), "" })
	if err == nil {
		d.Report(Line{n <= mostNames, fmt.Sprint(names, " names from one address"), fmt.Sprint(n, " were checked")})
	}
	return err
}
