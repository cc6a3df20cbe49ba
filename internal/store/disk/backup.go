package disk

import (
	"bufio"
	"context"
	"io"
)

// Backup writes a state file with everything that was decided before the call. It
// reads the memory and not the log, so it is whole even while the disk is full. A
// slow writer holds up nothing.
func (s *Store) Backup(ctx context.Context, w io.Writer) error {
	var (
		out     = bufio.NewWriter(w)
		end     = logStart
		pending encoder
	)
	_, _ = out.Write(header{}.encode()) // writeFrames returns the error
	err := s.SaveAll(&pending, func() (err error) {
		if len(pending.chunks) < chunksPerWrite {
			return ctx.Err()
		}
		end, err = writeFrames(out, end, pending.take())
		return err
	})
	if err == nil {
		_, err = writeFrames(out, end, append(pending.take(), nil))
	}
	return err
}

// CheckBackup reads a file that [Store.Backup] wrote, and says if it is not whole.
func CheckBackup(file io.ReaderAt, size int64) error {
	_, _, err := readLog(file, size, func([]byte) error { return nil })
	return err
}
