//go:build unix

package e2e_test

import (
	"crypto/rand"
	"regexp"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
)

// countLogged counts a pattern in an app's log. It first asks for a new path with
// the given prefix, and waits for that in the log, so that no earlier line is missed.
func countLogged(server *proctest.Process, app *realApp, prefix, pattern string) int {
	mark := prefix + rand.Text()
	app.direct.Do("GET "+mark, "", "User-Agent: "+mark)
	server.Await(mark)
	return len(regexp.MustCompile(pattern).FindAllString(server.Output.String(), -1))
}
