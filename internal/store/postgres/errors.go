package postgres

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/slowdoor/slowdoor/internal/store"
)

// Postgres's error codes. Two characters are a whole class.
const (
	protocolViolation = "08P01" // and nearly every error of PgBouncer's own
	badValue          = "22023"
	readOnly          = "25006"
	idleTooLong       = "25P03"
	badLogin          = "28"
	noDatabase        = "3D000"
	noSchema          = "3F000"
	notSerializable   = "40001"
	deadlock          = "40P01"
	notAllowed        = "42501"
	noSuchSetting     = "42704"
	tableExists       = "42P07"
	diskFull          = "53100"
	lockTimeout       = "55P03"
	statementTimeout  = "57014"
)

// hasCode reports whether err is the server's own, and has one of the codes.
func hasCode(err error, codes ...string) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(answer.Code, code) })
}

// isContention reports whether a transaction has changed nothing, only because of others
// that wanted the same rows.
func isContention(err error) bool {
	return errors.Is(err, store.ErrContended) || hasCode(err, statementTimeout, lockTimeout, deadlock, notSerializable, idleTooLong)
}

// refusesWrites reports whether an error is that of a server which can still be read.
func refusesWrites(err error) bool {
	return errors.Is(err, errTooManyRows) || hasCode(err, readOnly, diskFull)
}

// setupHint is the [remote.Driver]'s SetupHint.
func (s *Store) setupHint(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	says := func(texts ...string) bool {
		return err != nil && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) })
	}
	switch {
	case errors.Is(err, errNewerFormat):
		return "run the newer version here too, or name another schema to start from nothing"
	case hasCode(err, notAllowed, noSchema, tableExists):
		return "give the store's user a schema of its own: CREATE SCHEMA " + s.target.Schema + " AUTHORIZATION the_user"
	case untrusted, says("server refused TLS connection", "x509: "), hasCode(err, badLogin, noDatabase, noSuchSetting, badValue),
		hasCode(err, protocolViolation) && says("authentication failed", "no such database", "no such user", "unsupported startup parameter"):
		return "check the store's user, password, database and options"
	}
	return ""
}
