package main

import (
	"net/http"
	"os"
)

// apiRow has wrk post one locked client's attempt, with a secret, to the binary.
// The empty handler gets the same requests, reads none, and sends no body.
func apiRow(b *bench) {
	const attempt = `{"user":"mara","ip":"192.0.2.7","secret":"correct horse"}`
	post := func(dir scratch, address string, refused bool) sample {
		return wrk(refused, "--script", postScript(dir, attempt),
			"--header", "Authorization: Bearer "+apiToken, "--header", "Content-Type: application/json", "http://"+address+"/api/v0/attempts")
	}
	serve := func(program string) func() sample {
		return func() sample {
			dir, address := newScratch(), freeAddress()
			defer dir.remove()
			defer startServer(serveWith(program, dir, address, "{}"), address)()
			for range 5 {
				callAPI(address, "record", `{"user":"mara","ip":"192.0.2.7"}`).expect(http.StatusOK)
			}
			callAPI(address, "attempts", attempt).expect(http.StatusTooManyRequests)
			return post(dir, address, true)
		}
	}
	empty := func() sample {
		dir, address := newScratch(), freeAddress()
		defer dir.remove()
		cmd := built("empty", address)
		cmd.Env = append(os.Environ(), "GOGC=900") // to collect as seldom as slowdoor does
		defer startServer(cmd, address)()
		return post(dir, address, false)
	}
	b.compare(comparison{
		work: "Decision API, a refusal", target: "1.15× " + baseline + "; 0.7× the empty handler", unit: perSecond,
		ours: serve("slowdoor"), peers: []peer{{baseline, serve("slowdoor-" + baseline)}, {"an empty handler", empty}},
	})
}
