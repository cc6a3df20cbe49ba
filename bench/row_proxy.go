package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"time"
)

// A proxy passes requests from one address to another, and admits so many a second
// from each client. It keeps both sides' connections, tells the app who the client
// is, may use every core, and has no access log.
type proxy func(dir scratch, listen, upstream string, rate int) *exec.Cmd

// proxyRow has wrk get a short page through each proxy, under a limit that it never reaches.
// With 100 sites the load goes to the last, and the others have hosts of their own.
func proxyRow(b *bench) {
	measure := func(p proxy, limits bool) func() sample {
		return func() sample {
			if limits { // see once that it does
				behind(p, 1, expectRefusal)
				limits = false
			}
			return behind(p, 1_000_000, getPages)
		}
	}
	for _, others := range []otherSites{0, 99} {
		work := "Proxy with one limit"
		if others > 0 {
			work += " and 100 sites"
		}
		b.compare(comparison{
			work: work, target: "0.45× nginx; ahead of the others", unit: perSecond,
			ours: measure(others.slowdoor, true),
			peers: []peer{
				{"nginx", measure(others.nginx, true)}, {"Caddy, with no limit,", measure(others.caddy, false)}, {"Traefik", measure(others.traefik, true)},
			},
		})
	}
}

const pagePath = "/items/1"

// behind starts a proxy in front of an app, and calls use with its URL. The app is one nginx
// worker, which shares the cores as well.
func behind(p proxy, rate int, use func(dir scratch, base string) sample) sample {
	appDir, dir, upstream := newScratch(), newScratch(), freeAddress()
	defer appDir.remove()
	defer dir.remove()
	defer startServer(nginx(appDir, "1", `server { listen `+upstream+`; return 200 "hello\n"; }`), upstream)()
	listen := freeAddress()
	defer startServer(p(dir, listen, upstream, rate), listen)()
	awaitPage("http://" + listen + pagePath)
	return use(dir, "http://"+listen)
}

func getPages(_ scratch, base string) sample { return wrk(false, base+pagePath) }

// otherSites is how many a proxy has besides the one that gets the load.
type otherSites int

// each returns a text for each of them, with its number in the place of %[1]d.
func (n otherSites) each(format string) (all string) {
	for i := range n {
		all += fmt.Sprintf(format, i)
	}
	return all
}

// presetSites returns entries for sites, with each preset in turn.
func presetSites(n int) (lines string) {
	apps := []string{"wordpress", "gitea", "roundcube", "mediawiki", "dokuwiki", "jupyterhub", "radicale", "django"}
	for i := range n {
		lines += fmt.Sprintf("\n  s%d: {hosts: [s%[1]d.test], upstream: \"unix:/run/s%[1]d.sock\", app: %s}", i, apps[i%len(apps)])
	}
	return lines
}

// Traefik listens before it has read its routes.
func awaitPage(url string) {
	for start := time.Now(); string(get(url).body) != "hello\n"; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			panic(url + " is not the app's page")
		}
	}
}

func expectRefusal(_ scratch, base string) sample {
	url := base + pagePath
	if !slices.Contains([]int{get(url).status, get(url).status, get(url).status}, http.StatusTooManyRequests) {
		panic(url + " has no limit")
	}
	return sample{}
}

func (n otherSites) slowdoor(dir scratch, listen, upstream string, rate int) *exec.Cmd {
	site := fmt.Sprintf(`upstream: "http://%s", limits: [{match: "* /", key: ip, algorithm: token_bucket, rate: %d/second}]`, upstream, rate)
	if n == 0 {
		return serveCommand(dir, "127.0.0.1:0", fmt.Sprintf("{listen: %q, %s}", listen, site))
	}
	return serveCommand(dir, "127.0.0.1:0", fmt.Sprintf("listen: %s\nsites:%s\n  last: {hosts: [127.0.0.1], %s}", listen, presetSites(int(n)), site))
}

func (n otherSites) nginx(dir scratch, listen, upstream string, rate int) *exec.Cmd {
	return nginx(dir, "auto", n.each("server { listen "+listen+"; server_name s%[1]d.test; location / { proxy_pass http://unix:/run/s%[1]d.sock; } }\n")+fmt.Sprintf(`
limit_req_zone $binary_remote_addr zone=clients:10m rate=%[3]dr/s;
upstream app { server %[2]s; keepalive 256; keepalive_requests 1000000000; }
server {
  listen %[1]s reuseport;
  server_name 127.0.0.1;
  location / {
    limit_req zone=clients burst=%[3]d nodelay;
    limit_req_status 429;
    proxy_pass http://app;
    proxy_http_version 1.1;
    proxy_set_header Connection "";
    proxy_set_header Host $http_host;
    proxy_set_header X-Real-IP $remote_addr;
    proxy_set_header X-Forwarded-For $remote_addr;
    proxy_set_header X-Forwarded-Host $http_host;
    proxy_set_header X-Forwarded-Proto $scheme;
  }
}`, listen, upstream, rate))
}

func nginx(dir scratch, workers, servers string) *exec.Cmd {
	return exec.Command("nginx", "-e", "stderr", "-p", string(dir), "-c", dir.write("nginx.conf", fmt.Sprintf(`
daemon off; pid nginx.pid; worker_processes %s; events {}
http {
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  access_log off;
  keepalive_requests 1000000000;
  %s
}`, workers, servers)))
}

// Caddy has no limiter unless it is built with a plug-in, so it does less work.
func (n otherSites) caddy(dir scratch, listen, upstream string, _ int) *exec.Cmd {
	_, port, _ := net.SplitHostPort(listen)
	cmd := exec.Command("caddy", "run", "--config", dir.write("Caddyfile", fmt.Sprintf(`{
  admin off
  auto_https off
}
http://%s {
  bind 127.0.0.1
  reverse_proxy %s {
    transport http {
      keepalive_idle_conns_per_host 256
      compression off
    }
  }
}`, listen, upstream)+n.each("\nhttp://s%[1]d.test:"+port+" {\n bind 127.0.0.1\n reverse_proxy unix//run/s%[1]d.sock\n}")))
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+string(dir), "XDG_DATA_HOME="+string(dir))
	return cmd
}

func (n otherSites) traefik(dir scratch, listen, upstream string, rate int) *exec.Cmd {
	routes := dir.write("routes.yaml", fmt.Sprintf(`
http:
  routers: {%[3]sapp: {rule: 'Host("127.0.0.1")', middlewares: [limit], service: app}}
  middlewares: {limit: {rateLimit: {average: %[2]d, burst: %[2]d}}}
  services: {app: {loadBalancer: {servers: [{url: "http://%[1]s"}]}}}`, upstream, rate, n.each(`s%[1]d: {rule: 'Host("s%[1]d.test")', service: app}, `)))
	return exec.Command("traefik", "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entryPoints.web.address="+listen, "--providers.file.filename="+routes, "--serversTransport.maxIdleConnsPerHost=256")
}
