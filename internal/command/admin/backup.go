package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/slowdoor/slowdoor/internal/server/api"
	"github.com/slowdoor/slowdoor/internal/store/disk"
)

// A Backup is a file that has been written and checked.
type Backup struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

// Backup saves the server's state in a file that only this user can read. An earlier
// file of that name is replaced only once the new one is whole and on the disk.
func (c *Client) Backup(ctx context.Context, path string) (Backup, error) {
	if err := checkBackupPath(path); err != nil {
		return Backup{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resp, err := c.send(ctx, http.MethodGet, "backup", nil, nil)
	if err != nil {
		return Backup{}, err
	}
	defer resp.Body.Close()
	if resp.Header.Get("Content-Type") != api.BackupType {
		return Backup{}, c.notSlowdoor(resp)
	}
	size, err := saveBackup(resp.Body, path)
	if err != nil {
		return Backup{}, &Error{fmt.Sprintf("cannot save the backup as %s: %v", path, err), "check that its directory can be written and has room, and that the server still runs"}
	}
	return Backup{File: path, Bytes: size}, nil
}

// checkBackupPath refuses to replace a device such as /dev/stdout, or a store's own
// file. The server would go on writing to the old one, which nothing would read again.
func checkBackupPath(path string) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return &Error{path + " is not an ordinary file", "name the file to write, such as slowdoor-backup.db"}
	}
	if _, err := os.Stat(disk.LockPath(path)); err == nil {
		return &Error{path + " is a server's own state file", "name a file outside the state directory"}
	}
	return nil
}

func saveBackup(from io.Reader, path string) (size int64, err error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".slowdoor-backup-*")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	if size, err = io.Copy(file, from); err == nil {
		err = disk.CheckBackup(file, size)
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	return size, os.Rename(file.Name(), path)
}
