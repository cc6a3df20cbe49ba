# The pretend attackers name their addresses in this header. X-Forwarded-For
# is not believed, as on any server with no proxy in front.
client_ip: {trusted_proxies: [127.0.0.0/8, "::1"], header: X-Demo-Address}
logins:
  - match: POST /login
    user: form:username
    secret: form:password
    success: {status: [303], cookie: demo_session}
store: memory
