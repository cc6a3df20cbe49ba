package main

import (
	"fmt"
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

// proxyRow has wrk get a short page through each proxy, under a limit that it
// never reaches. The app is one nginx worker, which shares the cores as well.
func proxyRow(b *bench) {
	with := func(p proxy, rate int, use func(url string) sample) sample {
		appDir, dir, upstream := newScratch(), newScratch(), freeAddress()
		defer appDir.remove()
		defer dir.remove()
		defer startServer(nginx(appDir, "1", `server { listen `+upstream+`; return 200 "hello\n"; }`), upstream)()
		listen := freeAddress()
		defer startServer(p(dir, listen, upstream, rate), listen)()
		url := "http://" + listen + "/items/1"
		awaitPage(url)
		return use(url)
	}
	measure := func(p proxy, limits bool) func() sample {
		return func() sample {
			if limits { // see once that it does
				with(p, 1, expectRefusal)
				limits = false
			}
			return with(p, 1_000_000, func(url string) sample { return wrk(false, url) })
		}
	}
	b.compare(comparison{
		work: "Proxy with one limit", target: "0.4× nginx; ahead of the others", unit: perSecond,
		ours:  measure(slowdoorProxy, true),
		peers: []peer{{"nginx", measure(nginxProxy, true)}, {"Caddy, with no limit,", measure(caddyProxy, false)}, {"Traefik", measure(traefikProxy, true)}},
	})
	b.compare(comparison{
		work: "Proxy with one limit and 100 sites", target: "as with one", unit: perSecond,
		ours:  measure(slowdoorWithSites(100), true),
		peers: []peer{{"1 site", measure(slowdoorWithSites(1), true)}},
	})
}

// slowdoorWithSites gives the load to the last of its sites. The others have presets.
func slowdoorWithSites(n int) proxy {
	return func(dir scratch, listen, upstream string, rate int) *exec.Cmd {
		return serveCommand(dir, "127.0.0.1:0", fmt.Sprintf(`
listen: %s
sites:%s
  last: {hosts: [127.0.0.1], upstream: "http://%s", limits: [{match: "* /", key: ip, algorithm: token_bucket, rate: %d/second}]}`,
			listen, presetSites(n-1), upstream, rate))
	}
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

func expectRefusal(url string) sample {
	if !slices.Contains([]int{get(url).status, get(url).status, get(url).status}, http.StatusTooManyRequests) {
		panic(url + " has no limit")
	}
	return sample{}
}

func slowdoorProxy(dir scratch, listen, upstream string, rate int) *exec.Cmd {
	return serveCommand(dir, "127.0.0.1:0", fmt.Sprintf(`
listen: %s
upstream: http://%s
limits: [{match: "* /", key: ip, algorithm: token_bucket, rate: %d/second}]`, listen, upstream, rate))
}

func nginxProxy(dir scratch, listen, upstream string, rate int) *exec.Cmd {
	return nginx(dir, "auto", fmt.Sprintf(`
limit_req_zone $binary_remote_addr zone=clients:10m rate=%[3]dr/s;
upstream app { server %[2]s; keepalive 256; keepalive_requests 1000000000; }
server {
  listen %[1]s reuseport;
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
func caddyProxy(dir scratch, listen, upstream string, _ int) *exec.Cmd {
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
}`, listen, upstream)))
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+string(dir), "XDG_DATA_HOME="+string(dir))
	return cmd
}

func traefikProxy(dir scratch, listen, upstream string, rate int) *exec.Cmd {
	routes := dir.write("routes.yaml", fmt.Sprintf(`
http:
  routers: {app: {rule: 'PathPrefix("/")', middlewares: [limit], service: app}}
  middlewares: {limit: {rateLimit: {average: %[2]d, burst: %[2]d}}}
  services: {app: {loadBalancer: {servers: [{url: "http://%[1]s"}]}}}`, upstream, rate))
	return exec.Command("traefik", "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entryPoints.web.address="+listen, "--providers.file.filename="+routes, "--serversTransport.maxIdleConnsPerHost=256")
}
