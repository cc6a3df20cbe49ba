package app

import (
	"context"
	"io"

	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/disk"
)

// Backup writes a state file that a server can start from. It holds no secret, so that
// the admin token gives no way to the one that keys the fingerprints of wrong passwords.
// A [Mistake] comes before anything is written.
func (a *App) Backup(ctx context.Context, w io.Writer) error {
	s, ok := store.Of(a.Store).Backend.(*disk.Store)
	if !ok {
		return &Mistake{Text: "Only the disk store has backups. Valkey and Postgres have their own, and the memory store could not read one."}
	}
	err := s.Backup(ctx, w)
	if err == nil {
		a.Log.InfoContext(ctx, "backup_made")
	}
	return err
}
