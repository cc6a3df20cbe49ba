package notice

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/ident"
)

func TestWhoIsToldAboutAName(t *testing.T) {
	mail := &config.Mail{Owners: config.Owners{"kofi": {{User: "kofi", Email: "kofi@example.org"}}}}
	for _, c := range []struct {
		topic topic
		names ident.Names
		typed string
		told  int
	}{
		{lock, ident.Names{}, "K\u00d3FI", 1},
		{lock, ident.Names{Exact: true}, "KOFI", 0}, // that lock is not kofi's
		{lock, ident.Names{Exact: true, IgnoreCase: true}, "KOFI", 1},
		{newDevice, ident.Names{}, "KOFI", 1},
		{newDevice, ident.Names{IgnoreCase: true}, "\u212aofi", 0}, // the Kelvin sign, which may be another account's
	} {
		e := &notice{slowdoor.Event{User: c.typed}, config.Notices{Mail: mail}, &app.Guard{Names: c.names}, c.topic}
		if owners, err := new(Notifier).findOwners(t.Context(), e); len(owners) != c.told || err != nil {
			t.Errorf("%+v: got %v, %v", c, owners, err)
		}
	}
}

func TestTheOneOwnerOfAName(t *testing.T) {
	file := filepath.Join(t.TempDir(), "users.csv")
	users := "kofi,kofi@example.org\nmara,mara@example.org\nmára,other@example.org\nkofi@example.org,thief@example.org\n"
	if err := os.WriteFile(file, []byte(users), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(config.Input{YAML: []byte("notices: {mail: {server: smtp://localhost, from: a@example.org, users_file: " + file + "}}")})
	if err != nil {
		t.Fatal(err)
	}
	for typed, want := range map[string]string{
		"kofi":             "&{kofi kofi@example.org} <nil>",
		"KÓFI":             "&{kofi kofi@example.org} <nil>",
		"Kofi@Example.org": "&{kofi@example.org kofi@example.org} <nil>",
		"mára@example.org": "&{mara@example.org mara@example.org} <nil>",
		"mára":             "&{mára other@example.org} <nil>",
		"màra":             "<nil> " + gate.ErrAmbiguous.Error(),
		"nobody":           "<nil> <nil>",
	} {
		if got := fmt.Sprint(new(Notifier).findOwner(t.Context(), cfg.Notices.Mail, &app.Guard{}, "", typed)); got != want {
			t.Errorf("%s: got %s, want %s", typed, got, want)
		}
	}
	e := &notice{slowdoor.Event{User: "kofi@example.org"}, cfg.Notices, &app.Guard{}, lock}
	if got := fmt.Sprint(new(Notifier).findOwners(t.Context(), e)); got != "[{kofi@example.org kofi@example.org}] <nil>" {
		t.Errorf("a lock on an e-mail address is told to %s", got)
	}
}
