// Package breach says whether a password is in Pwned Passwords, the list of
// those that have leaked.
//
//	count, err := breach.NewAPI(breach.APIConfig{}).Count(ctx, breach.HashOf(password))
//
// An error means that the password could not be checked, and never that it is clean.
package breach

import (
	"bytes"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"strconv"
)

// A Hash is the SHA-1 of a password in UTF-8, by which the list knows it.
type Hash [sha1.Size]byte

// HashOf returns a password's hash.
func HashOf(password string) Hash { return sha1.Sum([]byte(password)) }

func (h Hash) digits() []byte { return bytes.ToUpper(hex.AppendEncode(nil, h[:])) }

// A List is a source of Pwned Passwords: the online API, or a local copy.
type List interface {
	// Count returns how often a password has been seen in breaches.
	Count(ctx context.Context, h Hash) (int, error)
}

var errFormat = errors.New("a line is not SHA-1 digits, a colon and a count")

// parseLine reads a line of length hex digits, a colon and a count. The downloader may
// leave a byte order mark at the start of any line.
func parseLine(line []byte, length int) (digits []byte, count int, err error) {
	digits, number, _ := bytes.Cut(bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))), []byte(":"))
	if count, err = strconv.Atoi(string(number)); err != nil || len(digits) != length || count < 0 {
		return nil, 0, errFormat
	}
	return bytes.ToUpper(digits), count, nil
}

func isBlank(line []byte) bool { return len(bytes.Trim(line, "\ufeff \t\r\n")) == 0 }

// prefixLength is how many digits name a range.
const prefixLength = 5

// countInRange finds a hash in a range, which lists all hashes with the same prefix. The
// API pads a range with lines whose count is 0. No real range is empty, so an empty one is
// an error.
func countInRange(text []byte, h Hash) (found int, err error) {
	suffix := h.digits()[prefixLength:]
	if isBlank(text) {
		return 0, errors.New("the range is empty")
	}
	for line := range bytes.Lines(text) {
		if isBlank(line) {
			continue
		}
		digits, count, err := parseLine(line, len(suffix))
		if err != nil {
			return 0, err
		}
		if bytes.Equal(digits, suffix) {
			found = max(found, count)
		}
	}
	return found, nil
}
