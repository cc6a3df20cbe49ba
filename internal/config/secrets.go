package config

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/textfile"
)

const minTokenLength = 16

// Secrets are the settings that never go in the file.
type Secrets struct {
	Signing    []string // the first signs, and all verify
	APIToken   string
	AdminToken string

	// StorePassword, if set, replaces the one in the store's URL.
	StorePassword string

	// Files are those in the state directory that held or now hold a secret.
	Files []string
}

// RandomSecrets returns secrets that are kept nowhere.
func RandomSecrets() Secrets {
	return Secrets{Signing: []string{randomSecret()}, APIToken: randomSecret(), AdminToken: randomSecret()}
}

func randomSecret() string { return rand.Text() + rand.Text() }

// LoadSecrets reads each secret from its variable, or from the file that the
// variable with _FILE names. Failing both, it is made once and kept in the
// state directory. Its error is an *[Error].
func LoadSecrets(cfg *Config, getenv func(string) string) (Secrets, error) {
	return loadSecrets(cfg, getenv, func(name string) (string, string, *Error) { return fromStateDir(cfg.StateDir, name) })
}

// CheckSecrets is [LoadSecrets] without the state directory. It writes nothing.
func CheckSecrets(cfg *Config, getenv func(string) string) (Secrets, error) {
	return loadSecrets(cfg, getenv, func(string) (string, string, *Error) { return randomSecret(), "", nil })
}

func loadSecrets(cfg *Config, getenv func(string) string, unset func(name string) (value, where string, err *Error)) (Secrets, error) {
	if given, where, err := fromEnvironment("SLOWDOOR_SECRET", getenv); cfg.Store.IsShared() && given == "" && err == nil {
		return Secrets{}, &Error{Where: where, Problem: "is not set, and replicas that share a store must share it too",
			Hint: "make one with: openssl rand -hex 32, and give it to every replica"}
	}
	var s Secrets
	var first *Error
	s.StorePassword, _, first = fromEnvironment("SLOWDOOR_STORE_PASSWORD", getenv)
	load := func(name string) (value, where string) {
		value, where, err := fromEnvironment("SLOWDOOR_"+strings.ToUpper(name), getenv)
		if value == "" && err == nil && first == nil {
			value, where, err = unset(name)
			s.Files = append(s.Files, where)
		}
		first = cmp.Or(first, err)
		return value, where
	}

	signing, where := load("secret")
	for secret := range strings.SplitSeq(signing, ",") {
		if secret = strings.TrimSpace(secret); len(secret) < keyring.MinSecretLength {
			first = cmp.Or(first, &Error{Where: where, Problem: "a secret is shorter than 32 characters",
				Hint: "make one with: openssl rand -hex 32"})
		}
		s.Signing = append(s.Signing, secret)
	}
	loadToken := func(name string) string {
		token, where := load(name)
		if utf8.RuneCountInString(token) < minTokenLength {
			first = cmp.Or(first, &Error{Where: where, Problem: "the token is shorter than 16 characters, so it can be guessed",
				Hint: "make one with: openssl rand -hex 32, and give it to the token's callers too"})
		}
		return token
	}
	s.APIToken, s.AdminToken = loadToken("api_token"), loadToken("admin_token")
	if first != nil {
		return Secrets{}, first
	}
	return s, nil
}

// FindAdminToken is [LoadSecrets] for a client of the server. It makes nothing.
func FindAdminToken(cfg *Config, getenv func(string) string) (token, where string, _ error) {
	return findToken(cfg, getenv, "admin_token")
}

// FindCallerToken is [FindAdminToken] for a client of the decision API, which takes either token.
func FindCallerToken(cfg *Config, getenv func(string) string) (token, where string, _ error) {
	return findToken(cfg, getenv, "api_token", "admin_token")
}

// findToken takes the first token that has a variable, or else the first one's file.
func findToken(cfg *Config, getenv func(string) string, names ...string) (token, where string, _ error) {
	for _, name := range names {
		token, where, bad := fromEnvironment(variablePrefix+strings.ToUpper(name), getenv)
		if bad != nil {
			return "", where, bad
		}
		if token != "" {
			return token, where, nil
		}
	}
	where = filepath.Join(cfg.StateDir, names[0])
	token, err := readSecret(where)
	return token, where, err
}

// Warnings are about tokens that work but protect little.
func (s Secrets) Warnings() []string {
	var warnings []string
	if s.APIToken == s.AdminToken {
		warnings = append(warnings, "the API token is the admin token, so every app that has it can release locks")
	}
	return warnings
}

func fromEnvironment(name string, getenv func(string) string) (value, where string, err *Error) {
	value, file := strings.TrimSpace(getenv(name)), getenv(name+"_FILE")
	switch {
	case file == "":
		return value, name, nil
	case value != "":
		return "", name, &Error{Where: name, Problem: name + "_FILE is set too", Hint: "set only one of them"}
	}
	value, readErr := readSecret(file)
	if readErr != nil {
		err = &Error{Where: name + "_FILE", Setting: file, Problem: readErr.Error(), Hint: "name a file that holds only the secret"}
	}
	return value, name + "_FILE", err
}

func readSecret(file string) (string, error) {
	data, err := textfile.ReadSmall(file)
	if err == nil {
		data, err = io.ReadAll(textfile.Decode(bytes.NewReader(data)))
	}
	secret := strings.TrimSpace(string(data))
	switch {
	case err != nil:
		return "", err
	case secret == "":
		return "", errors.New("the file is empty")
	case strings.ContainsAny(secret, "\r\n"):
		return "", errors.New("the file has more than one line")
	}
	return secret, nil
}

func fromStateDir(dir, name string) (value, file string, _ *Error) {
	err := errors.New("this user has no home directory to keep it in")
	if file = filepath.Join(dir, name); dir != "" {
		value, err = readSecret(file)
	}
	if errors.Is(err, fs.ErrNotExist) {
		if err = createOnce(file, randomSecret()+"\n"); err == nil {
			value, err = readSecret(file)
		}
	}
	if err != nil {
		return "", file, &Error{Where: file, Problem: err.Error(),
			Hint: fmt.Sprintf("set state_dir to a directory that this user can write, or set SLOWDOOR_%s", strings.ToUpper(name))}
	}
	return value, file, nil
}

// createOnce makes a private file appear whole, unless it has appeared meanwhile.
func createOnce(file, content string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	tmp, err := os.CreateTemp(filepath.Dir(file), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	_, err = tmp.WriteString(content)
	if err := errors.Join(err, tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	if err := os.Link(tmp.Name(), file); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return os.Rename(tmp.Name(), file) // a mounted volume may have no hard links
}
