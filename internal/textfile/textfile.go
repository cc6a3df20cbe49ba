// Package textfile reads the files that people hand to slowdoor.
package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a file's text as UTF-8, going by its byte order mark if it has one.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// MaxSmall is the size of the largest file that is taken into memory whole, as
// settings, secrets and certificates are.
const MaxSmall = 1 << 20

// ReadSmall returns a file's contents. Its error does not repeat the name.
func ReadSmall(name string) (data []byte, err error) {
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
	if data, err = io.ReadAll(io.LimitReader(f, MaxSmall+1)); len(data) > MaxSmall {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	return data, err
}
