package slowdoor

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A key has only a hash of the realm and the name, so each entry keeps a label for the
// admin list: the name, after any realm and a slash. It is also how a listing tells
// whose entry it is.

const (
	maxLabel      = 64
	maxRealmLabel = 24
)

// label returns the label for a name, which may be a hidden one.
func label(realm, name string) string {
	if name = ident.Clip(name, maxLabel); realm == "" {
		return name
	}
	text := ident.Clip(ident.Clip(realm, maxRealmLabel)+"/"+name, maxLabel)
	if !showsWholeName(text) && !isWholeRealm(realm) {
		// Nothing else would tell this realm from others that start like it.
		return ident.Clip(realmDigest(realm)+"/"+name, maxLabel)
	}
	return text
}

// showsWholeName reports whether a label is sure to have all of a name, so that it
// can be checked against the key.
func showsWholeName(label string) bool {
	return len(label) <= maxLabel-utf8.UTFMax && !ident.IsHidden(label)
}

// isWholeRealm reports whether a label has all of a realm before its first slash.
func isWholeRealm(realm string) bool {
	return len(realm) < maxRealmLabel && !strings.Contains(realm, "/")
}

// realmDigest stands for a realm in a label. It has maxRealmLabel bytes.
func realmDigest(realm string) string {
	sum := sha256.Sum256([]byte(ident.CountedRealm(realm)))
	return fmt.Sprintf("(realm:%x)", sum[:8])
}

// inRealm returns a test for whether an entry that counts by user is one of a realm's.
// A label alone would not do: the user acme/tina, who is in no realm, has the same one as
// tina of acme.
func (g *engine) inRealm(realm string) func(key store.Key, label string) bool {
	counted, digest := ident.CountedRealm(realm), realmDigest(realm)
	return func(key store.Key, label string) bool {
		if !showsWholeName(label) {
			shown, _, hasRealm := strings.Cut(label, "/")
			if hasRealm && (shown == digest || isWholeRealm(shown) && ident.CountedRealm(shown) == counted) {
				return true
			}
		}
		for i := range min(len(label), maxRealmLabel+1) {
			if label[i] != '/' {
				continue
			}
			// A trusted entry's key has the realm as it was spelled.
			shown, name := label[:i], label[i+1:]
			if key.User == g.hashName(counted, name) || key.User == g.hashName(realm, name) ||
				ident.CountedRealm(shown) == counted && key.User == g.hashName(shown, name) {
				return true
			}
		}
		return false
	}
}
