package disk

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// A file is a state file that is being written. Its format is in frames.go.
type file struct {
	path   string
	handle *os.File // nil until it is needed
	buffer *bufio.Writer

	end          position
	synced, live int64 // as in the header

	// broken is the error of a failed sync. The system may have dropped what it could
	// not write, and the next sync would not say so. Only a rewrite mends the file.
	broken error
}

// createFile starts the file that will replace the one at path. A state file gets
// its name only once it is whole, so an empty or short one is always damage.
func createFile(path string) (*file, error) {
	f := &file{path: path + ".new", end: logStart, synced: logStart.offset}
	var err error
	f.handle, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return f, err
}

func (f *file) open() (err error) {
	if f.handle == nil {
		f.handle, err = os.OpenFile(f.path, os.O_WRONLY, 0)
	}
	return err
}

// append adds chunks to the log: all of them, or none. They then survive the end of
// this process, and after a sync that of the machine.
func (f *file) append(chunks [][]byte) error {
	if err := f.open(); err != nil {
		return err
	}
	if f.buffer == nil {
		f.buffer = bufio.NewWriterSize(nil, 2*chunkSize)
	}
	f.buffer.Reset(io.NewOffsetWriter(f.handle, f.end.offset))
	end, err := writeFrames(f.buffer, f.end, chunks)
	if err == nil {
		err = f.writeHeader(f.synced, end)
	}
	return err
}

func (f *file) writeHeader(synced int64, end position) error {
	_, err := f.handle.WriteAt(header{synced: synced, written: end.offset, live: f.live}.encode(), 0)
	if err == nil {
		f.synced, f.end = synced, end
	}
	return err
}

// replace syncs a file from createFile, and gives it the name of the old one. After
// an error, f.path tells whether it has that name.
func (f *file) replace(old *file) error {
	f.live = f.end.offset
	if err := errors.Join(f.writeHeader(f.end.offset, f.end), f.handle.Sync()); err != nil {
		return err
	}
	// Windows renames no file that is open. The next append opens it again.
	if err := f.close(); err != nil {
		return err
	}
	_ = old.close() // what it could not write is in the new file
	if err := os.Rename(f.path, old.path); err != nil {
		return err
	}
	f.path = old.path
	f.broken = syncDir(filepath.Dir(f.path))
	return f.broken
}

// syncDir makes a rename last. Windows and some network file systems have no call for that.
func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

func (f *file) close() error {
	handle := f.handle
	if f.handle = nil; handle == nil {
		return nil
	}
	return handle.Close()
}

// hasDoubled reports whether the log has doubled since the last rewrite.
func (f *file) hasDoubled() bool { return f.end.offset > 2*f.live+1<<20 }
