package main

import (
	"fmt"
	"net/http"
	"os/exec"
)

// refusedRow has wrk post one locked client's login to the proxy, beside requests to the same
// server that pass through to the app. The server has a login's door and no limit.
func refusedRow(b *bench) {
	const form = "username=mara&password=correct+horse"
	door := func(dir scratch, listen, upstream string, _ int) *exec.Cmd {
		return serveCommand(dir, "127.0.0.1:0", fmt.Sprintf(`
listen: %s
upstream: http://%s
logins: [{match: POST /login, user: "form:username", secret: "form:password", success: {status: [302]}}]`, listen, upstream))
	}
	b.compare(comparison{
		work: "Refused logins through the proxy", target: "2×", unit: perSecond,
		ours: func() sample {
			return behind(door, 0, func(dir scratch, base string) sample {
				header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
				for n := range 5 {
					send(http.MethodPost, base+"/login", fmt.Sprint(form, n), header).expect(http.StatusOK)
				}
				return wrk(true, "--script", postScript(dir, form), "--header", "Content-Type: "+header.Get("Content-Type"), base+"/login")
			})
		},
		peers: []peer{{"requests that pass through", func() sample { return behind(door, 0, getPages) }}},
	})
}
