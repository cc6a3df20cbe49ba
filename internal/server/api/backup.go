package api

import (
	"errors"
	"net/http"

	"github.com/slowdoor/slowdoor/internal/app"
)

// BackupType is the media type of a backup.
const BackupType = "application/octet-stream"

func (a *API) backup(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", BackupType)
	w.Header().Set("Cache-Control", "no-store")
	err := a.app.Backup(r.Context(), w)
	if _, refused := errors.AsType[*app.Mistake](err); err != nil && !refused {
		panic(http.ErrAbortHandler) // the status has been sent, so the answer must not end as a whole one does
	}
	return err
}
