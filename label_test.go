package slowdoor_test

import (
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
)

// A label has at most 24 bytes of a realm, and may lack the name too.
func TestARealmListsItsUsersWhateverTheirLabels(t *testing.T) {
	const long = "customers.eu-west-1.example."
	realms := []string{"acme", "acme/eu", "acme/us", long + "acme", long + "globex", long[:24], long[:23], "kundenportal-münchen-süd", "kundenportal-münchen-süß"}
	names := []string{"tina", "eu/tina", "Tr0ub4dor&3", strings.Repeat("long.", 20) + "name", strings.Repeat("ü.", 30) + "x"}
	guard := newGuard(t, slowdoor.Config{Policy: slowdoor.CodePolicy(), ExactNames: true})
	own := map[string]string{} // the realm of each entry
	for _, realm := range realms {
		for _, name := range names {
			must(guard.Record(t.Context(), slowdoor.Login{Realm: realm, User: name}))
			own[must(guard.Entries(t.Context(), slowdoor.Query{All: true, Realm: realm, User: name})).Entries[0].ID] = realm
		}
	}
	for _, realm := range realms {
		page := must(guard.Entries(t.Context(), slowdoor.Query{All: true, Realm: strings.ToUpper(realm)}))
		if len(page.Entries) != len(names) {
			t.Errorf("%s has %d entries, want %d", realm, len(page.Entries), len(names))
		}
		for _, e := range page.Entries {
			if own[e.ID] != realm {
				t.Errorf("%s lists %q of %s", realm, e.Label, own[e.ID])
			}
		}
	}
}

func TestARealmsLocksComeInPages(t *testing.T) {
	guard := newGuard(t, slowdoor.Config{Policy: slowdoor.CodePolicy()})
	for i := range 5 * 60 {
		must(guard.Record(t.Context(), slowdoor.Login{Realm: []string{"acme", "globex", "initech"}[i%3], User: name(i % 60)}))
	}
	for _, q := range []slowdoor.Query{{Realm: "acme", Limit: 3}, {Realm: "acme", Within: 7}} {
		found, pages := map[string]bool{}, 0
		for ; pages == 0 || q.Cursor != ""; pages++ {
			page := must(guard.Entries(t.Context(), q))
			for _, e := range page.Entries {
				found[e.Label] = true
			}
			q.Cursor = page.Next
		}
		if len(found) != 20 || !found["acme/user3"] || pages < 7 {
			t.Errorf("%+v finds %v on %d pages", q, found, pages)
		}
	}
}
