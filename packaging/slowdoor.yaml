# slowdoor's settings. All of them are in /usr/share/doc/slowdoor/docs/settings.md.
#
# Check them:  slowdoor check --config /etc/slowdoor/slowdoor.yaml
# Apply them:  systemctl restart slowdoor

# The counters, and the secret and tokens that the first start makes.
state_dir: /var/lib/slowdoor

# The decision API, the dashboard and the metrics. Keep it off the internet.
api_listen: 127.0.0.1:8081

# To guard an app, name it here and send its traffic to listen.
# It can also be a unix socket, such as unix:/run/slowdoor/proxy.sock.
# For an app with no preset, "slowdoor learn" writes logins in place of app.
#listen: 127.0.0.1:8080
#upstream: http://127.0.0.1:3000
#app: gitea

# For several apps, give each a site in place of upstream and app.
#sites:
#  blog: {hosts: [blog.example.org], upstream: "http://127.0.0.1:8001", app: wordpress}

# The proxies in front of slowdoor. Without this, all their clients share one address.
#client_ip: {trusted_proxies: [127.0.0.1]}

# For a live site's first week: refuse nothing, and let the owners become known.
#dry_run: true

# For several replicas. Give them all one SLOWDOOR_SECRET in /etc/slowdoor/environment.
#store: valkey://127.0.0.1:6379   # or postgres://slowdoor@127.0.0.1/app

# A rate limit on another route.
#limits:
#  - {name: pdf, match: "GET /reports/{id}/pdf", rate: 5/minute, key: ip}
