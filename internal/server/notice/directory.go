package notice

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/mail"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/outside"
	"github.com/slowdoor/slowdoor/internal/textfile"
)

// An Owner is an account's own name, and where its mail goes.
type Owner struct {
	User  string `json:"user"`
	Email string `json:"email"`
}

// A Directory finds the owners of the name in an event, which a client typed.
type Directory interface {
	Find(context.Context, *slowdoor.Event) ([]Owner, error)
}

// A roster has the owners by folded name, since look-alikes share their locks.
type roster map[string][]Owner

func (r roster) Find(_ context.Context, e *slowdoor.Event) ([]Owner, error) {
	owners := r[ident.Fold(e.User)]
	if e.Realm != "" {
		return nil, nil
	}
	if topicOf(e) == newDevice { // but they do not share their logins
		return slices.DeleteFunc(slices.Clone(owners), func(o Owner) bool { return !strings.EqualFold(o.User, e.User) }), nil
	}
	return owners, nil
}

// ReadRoster reads lines of a user's name and then an address, as a spreadsheet
// or a database saves them. The first line may be a heading.
func ReadRoster(r io.Reader) (Directory, error) {
	owners, rows := roster{}, 0
	lines := bufio.NewScanner(textfile.Decode(r))
	for number := 1; lines.Scan(); number++ {
		line := strings.Trim(lines.Text(), " \t,;")
		if line == "" || line[0] == '#' {
			continue
		}
		rows++
		cut := strings.LastIndexAny(line, ",;\t| ")
		user, email := strings.Trim(line[:max(0, cut)], ",;\t| \""), strings.Trim(line[cut+1:], `"`)
		if _, err := mail.ParseAddress(email); err == nil && user != "" && !strings.ContainsAny(user, ",;\t|") {
			owners[ident.Fold(user)] = append(owners[ident.Fold(user)], Owner{user, email})
		} else if rows > 1 {
			return nil, fmt.Errorf("line %d is not a name and then an e-mail address", number)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, errors.New("a line is longer than 64 KiB")
	}
	if len(owners) == 0 {
		return nil, cmp.Or(lines.Err(), errors.New("no line is a name and then an e-mail address"))
	}
	return owners, lines.Err()
}

// NewLookup returns the directory that asks a URL of the app's.
func NewLookup(url string) Directory { return lookup{url, outside.New(5 * time.Second)} }

type lookup struct {
	url     string
	service *outside.Service
}

func (l lookup) Find(ctx context.Context, e *slowdoor.Event) ([]Owner, error) {
	question, _ := json.Marshal(data{Guard: e.Guard, Realm: e.Realm, User: e.User}) // it has only strings
	resp, err := l.service.Do(ctx, http.MethodPost, l.url, http.Header{"Content-Type": {"application/json"}}, question)
	var owner Owner
	switch {
	case err != nil:
		return nil, err
	case resp.Status == http.StatusNotFound:
		return nil, nil
	case resp.Status != http.StatusOK || json.Unmarshal(resp.Body, &owner) != nil || owner.User == "" || owner.Email == "":
		return nil, fmt.Errorf("it answered %d, with no user and email", resp.Status)
	}
	return []Owner{owner}, nil
}
