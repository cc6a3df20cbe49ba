package notice

import (
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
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
