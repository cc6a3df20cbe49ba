package gate

import "github.com/slowdoor/slowdoor/internal/credential"

// A Drill tells "slowdoor drill" what it cannot work out about a door. The gate
// ignores it. Its texts may have placeholders, which docs/other-apps.md lists.
type Drill struct {
	Page     string            // the path to get first, for its cookies and tokens
	Requests []string          // each a method and a target, such as "POST /api.php?format=json"
	Fields   map[string]string // to send beside the credentials: dotted paths in JSON, and in XML-RPC "method" and the parameters' numbers
	Headers  map[string]string

	// User and Secret say where a closed door would take the credentials.
	User, Secret credential.Source
	// Success recognises a right password, in place of a login's own tests.
	Success Tests

	Skip string // why the door cannot be tried
}
