package main

import (
	"fmt"
	"os"
	"os/exec"
)

// loginRow has wrk post logins to two apps that are alike but for their guard: one in Go with
// httpguard, and one in Node with rate-limiter-flexible. Each is one process, and checks a
// password at no cost. Right passwords come from 10,000 users in turn, each at an address of
// their own and with no cookie. Each wrong one has a new name, password and subnet.
func loginRow(b *bench) {
	node := installNodePeers()
	defer node.remove()
	ours := func(args ...string) *exec.Cmd { return built("loginapp", args...) }
	recipeOn := func(framework string) func(args ...string) *exec.Cmd {
		return func(args ...string) *exec.Cmd {
			cmd := exec.Command("node", append([]string{node.path("login.js"), framework}, args...)...)
			cmd.Env = append(os.Environ(), "NODE_ENV=production")
			return cmd
		}
	}

	for _, store := range []string{"in memory", "on Valkey"} {
		for _, kind := range []struct{ name, client, password string }{
			{"right", "n % 10000", `"right"`},
			{"wrong", "n", `"wrong" .. n`},
		} {
			measure := func(app func(args ...string) *exec.Cmd) func() sample {
				return func() sample {
					dir, args := newScratch(), []string{freeAddress()}
					defer dir.remove()
					if store == "on Valkey" {
						valkey, stop := startValkey()
						defer stop()
						args = append(args, valkey)
					}
					cmd := app(args...)
					cmd.Stderr = os.Stderr
					defer startServer(cmd, args[0])()
					return wrk(false, "--script", dir.write("login.lua", fmt.Sprintf(loginScript, kind.client, kind.password)), "http://"+args[0]+"/login")
				}
			}
			b.compare(comparison{
				work: fmt.Sprintf("A login over HTTP, %s password, %s", kind.name, store), target: "over 1×", unit: perSecond,
				ours: measure(ours), peers: []peer{{"the recipe on Express", measure(recipeOn("express"))}, {"on node:http", measure(recipeOn("http"))}},
			})
		}
	}
}

// loginScript numbers its logins. The run that is timed goes on from where no warm-up gets to.
const loginScript = `
local n = 0
function init(args) n = args[1] == "timed" and 1000000 or 0 end
function request()
  n = n + 1
  local c = %s
  local address = string.format("%%d.%%d.%%d.1", 20 + math.floor(c / 65536), math.floor(c / 256) %% 256, c %% 256)
  return wrk.format("POST", nil, {["Content-Type"] = "application/x-www-form-urlencoded", ["X-Forwarded-For"] = address},
    "name=user" .. c .. "&password=" .. %s)
end`
