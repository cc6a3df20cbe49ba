package dashboard

import (
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
)

func TestASessionOutlivesANewSecretButNotANewToken(t *testing.T) {
	store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
	defer store.Close()
	server := func(token string, secrets ...string) *sessions {
		return newSessions(&app.App{Store: store, Now: time.Now, Secrets: config.Secrets{AdminToken: token, Signing: secrets}})
	}
	cookie := server("token", "old").start()
	rotated := server("token", "new", "old")
	if !rotated.isValid(t.Context(), cookie) {
		t.Error("rotating the secret has ended the session")
	}
	if server("other", "old").isValid(t.Context(), cookie) || server("token", "new").isValid(t.Context(), cookie) {
		t.Error("the session has outlived its token or its secret")
	}
	if err := server("token", "old").end(t.Context(), cookie); err != nil || rotated.isValid(t.Context(), cookie) {
		t.Errorf("rotating the secret has undone a sign-out (%v)", err)
	}
}
