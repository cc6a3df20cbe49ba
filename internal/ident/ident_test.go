package ident_test

import (
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/ident"
)

func TestWhichNamesAreOneUser(t *testing.T) {
	folding, anyCase := ident.Names{}, ident.Names{IgnoreCase: true}
	exact, exactAnyCase := ident.Names{Exact: true}, ident.Names{Exact: true, IgnoreCase: true}
	for _, c := range []struct {
		names           ident.Names
		other           string
		budget, account bool
	}{
		{folding, "kofi", true, true}, {folding, "KOFI", true, false}, {folding, "k\u00f3 fi", true, false}, {folding, "mara", false, false},
		{anyCase, "KOFI", true, true}, {anyCase, "\u212aofi", true, false},
		{exact, "KOFI", false, false},
		{exactAnyCase, "KOFI", true, true}, {exactAnyCase, "\u212aofi", false, false},
		{folding, "Kofi" + strings.Repeat(" ", 100), true, false},
	} {
		budget, account := c.names.SameBudget("kofi", c.other), c.names.SameAccount("kofi", c.other)
		if sameHash := c.names.Hash("a", "kofi") == c.names.Hash("a", c.other); budget != c.budget || account != c.account || sameHash != c.budget {
			t.Errorf("%+v: the same budget %t, account %t, hash %t", c, budget, account, sameHash)
		}
	}
	if folding.Hash("a", "kofi") == folding.Hash("b", "kofi") {
		t.Error("two realms share a user")
	}
	if ident.SameRealm("", ".") != (folding.Hash("", "kofi") == folding.Hash(".", "kofi")) {
		t.Error("a realm that folds to nothing has a hash of its own")
	}
}
