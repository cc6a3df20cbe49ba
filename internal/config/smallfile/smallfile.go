// Package smallfile reads the files that are taken into memory whole: settings,
// secrets and certificates.
package smallfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// MaxSize is the size of the largest such file.
const MaxSize = 1 << 20

// Read returns a file's contents. Its error does not repeat the name.
func Read(name string) (data []byte, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if data, err = io.ReadAll(io.LimitReader(f, MaxSize+1)); len(data) > MaxSize {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	return data, err
}
