openapi: 3.0.3
info:
  title: slowdoor
  version: v0
  description: >-
    Guards logins against guessing, and limits requests. Bodies are JSON objects of up to 64 KiB, in which
    an unknown field is an error, as is an unknown query parameter. Answers may gain fields. The admin token works wherever the API token does.
security: [apiToken: []]

paths:
  /healthz:
    get:
      operationId: health
      summary: Say that the server runs
      security: []
      responses:
        "200": {$ref: "#/components/responses/Health"}
  /readyz:
    get:
      operationId: ready
      summary: Say that the server is not stopping
      security: []
      responses:
        "200": {$ref: "#/components/responses/Health"}
        default: &problem {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: metrics
      summary: Give the metrics
      security: []
      responses:
        "200": {description: Prometheus's text format., content: {text/plain: {schema: {type: string}}}}
  /openapi.json:
    get:
      operationId: openapi
      summary: Give this document
      security: []
      responses:
        "200": {description: This document., content: {application/json: {schema: {type: object}}}}

  /api/v0/attempts:
    post:
      operationId: begin
      summary: Begin an attempt, before checking the secret
      description: Every field is optional, but an attempt that no rule can count is a 400. Of a refusal, tell the client only retry_after and challenge.
      requestBody: &login {$ref: "#/components/requestBodies/Login"}
      responses:
        "200":
          description: Admitted. Settle the attempt before it lapses.
          content: &decision {application/json: {schema: {$ref: "#/components/schemas/GuardDecision"}}}
        "429": {description: Refused., headers: &retry {Retry-After: {$ref: "#/components/headers/RetryAfter"}}, content: *decision}
        default: *problem
  /api/v0/attempts/{id}:
    post:
      operationId: settle
      summary: Report an attempt's outcome
      description: >-
        An attempt that is not settled lapses after the guard's shortest window, but between 5 and 60 seconds, and then counts against the name.
        With confirm, log the user in only after a 200 without held. A 429 then means that too many of the account's
        logins are waiting, and a 503 that no mail can be sent.
      parameters: [&id {name: id, in: path, required: true, schema: {type: string}}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
      responses:
        "200": {$ref: "#/components/responses/Settlement"}
        default: *problem
  /api/v0/check:
    post:
      operationId: check
      summary: Say whether an attempt would be admitted, and change nothing
      description: It does not wait, ignores challenge_pass, and cannot tell that the store is full.
      requestBody: *login
      responses:
        "200": {description: The decision either way., content: *decision}
        default: *problem
  /api/v0/record:
    post:
      operationId: record
      summary: Count a failure seen elsewhere
      requestBody: *login
      responses:
        "200": {$ref: "#/components/responses/Settlement"}
        default: *problem
  /api/v0/trust:
    post:
      operationId: trust
      summary: Trust a device and an address for a user
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Trust"}}}}
      responses:
        "200": {description: Done., content: {application/json: {schema: {$ref: "#/components/schemas/Trusted"}}}}
        default: *problem
  /api/v0/forget:
    post:
      operationId: forget
      summary: Void the device tokens and known addresses of a user's account
      requestBody: *login
      responses:
        "200": {description: Done., content: {application/json: {schema: {$ref: "#/components/schemas/Forgotten"}}}}
        default: *problem
  /api/v0/unlock-links:
    post:
      operationId: makeUnlockLink
      summary: Make a single-use link that makes a browser a known device
      requestBody: *login
      responses:
        "200": {description: The link., content: {application/json: {schema: {$ref: "#/components/schemas/UnlockLink"}}}}
        default: *problem
  /api/v0/unlock:
    post:
      operationId: unlock
      summary: Spend an unlock link's token
      description: >-
        For an app that serves the link's page itself. Mail scanners fetch links, so call it only once a person has
        pressed a button. A token that is wrong, used or expired is a 404.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Unlock"}}}}
      responses:
        "200": {description: Done., content: {application/json: {schema: {$ref: "#/components/schemas/Unlocked"}}}}
        default: *problem
  /api/v0/confirm:
    post:
      operationId: confirm
      summary: Confirm a held login by the token in its mail
      description: >-
        With public_url, the mail links to /.slowdoor/confirm?token=TOKEN. If the proxy does not serve that, your app does:
        show a button, and call this only once a person has pressed it. The waiting client's claim then needs no code.
        A token that is wrong, used or expired is a 404.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Confirm"}}}}
      responses:
        "200": {description: Done., content: {application/json: {schema: {$ref: "#/components/schemas/Confirmation"}}}}
        default: *problem
  /api/v0/claim:
    post:
      operationId: claim
      summary: Make the waiting client known, if its code is right or its login has been confirmed
      description: A held login that is wrong, used or expired is a 404.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Claim"}}}}
      responses:
        "200": {description: Whether it is known now., content: {application/json: {schema: {$ref: "#/components/schemas/Confirmation"}}}}
        default: *problem
  /api/v0/breached:
    post:
      operationId: breached
      summary: Look for a password among the leaked ones
      description: It is a 404 if no list is set up, and a 503 if the password could not be checked.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Password"}}}}
      responses:
        "200": {description: The verdict., content: {application/json: {schema: {$ref: "#/components/schemas/Breached"}}}}
        default: *problem
  /api/v0/dovecot:
    post:
      operationId: dovecot
      summary: Answer Dovecot's auth policy protocol
      parameters:
        - {name: command, in: query, required: true, schema: {type: string, enum: [allow, report]}}
        - &site {name: site, in: query, description: "A site, or the name of its users. The default is the top level.", schema: {type: string}}
        - {name: users, in: query, description: "In place of site, the users to share.", schema: {type: string}}
        - &guard {name: guard, in: query, schema: {type: string, default: login}}
      requestBody: {required: true, description: As Dovecot sends it., content: {application/json: {schema: {type: object}}}}
      responses:
        "200": {description: The verdict., content: {application/json: {schema: {$ref: "#/components/schemas/DovecotAnswer"}}}}
        default: *problem
  /api/v0/pam:
    post:
      operationId: pam
      summary: Take a step of a login through PAM, for "slowdoor pam"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PAMStep"}}}}
      responses:
        "200": {description: The decision either way. Only begin can be refused., content: *decision}
        default: *problem

  /api/v0/limits/{name}:
    post:
      operationId: take
      summary: Count a request against a limit
      description: A limit in a dry run always reports its whole budget.
      parameters: [&name {name: name, in: path, required: true, description: "A site's limit is named as in blog%2Fsearch.", schema: {type: string}}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Take"}}}}
      responses:
        "200":
          description: Allowed, or the answer to a peek.
          content: &budget {application/json: {schema: {$ref: "#/components/schemas/LimitDecision"}}}
        "429": {description: Refused., headers: *retry, content: *budget}
        default: *problem
  /api/v0/limits:
    post:
      operationId: takeAll
      summary: Count a request against several limits, or against none
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TakeAll"}}}}
      responses:
        "200": {description: "Allowed, or the answer to a peek.", content: *budget}
        "429": {description: Refused., headers: *retry, content: *budget}
        default: *problem
  /api/v0/limits/{name}/refund:
    post:
      operationId: refund
      summary: Give back the cost of a request that was not served
      description: >-
        It never gives more than still counts against the key. It does not know which request it is for,
        so send it once, and not after the window has ended.
      parameters: [*name]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Refund"}}}}
      responses:
        "200": {description: Done., content: {application/json: {schema: {$ref: "#/components/schemas/Refunded"}}}}
        default: *problem
  /api/v0/forward-auth:
    get:
      operationId: forwardAuth
      summary: Apply limits and address locks for Caddy or Traefik
      security: [apiToken: [], proxyToken: []]
      parameters: &forwarded
        - {name: X-Forwarded-Method, in: header, required: true, schema: {type: string}}
        - {name: X-Forwarded-Uri, in: header, required: true, schema: {type: string}}
        - {name: X-Forwarded-For, in: header, required: true, schema: {type: string}}
        - {name: X-Forwarded-Host, in: header, description: Finds the site., schema: {type: string}}
      responses:
        "200": {description: Allowed.}
        "429": {description: Refused. Pass the answer on to the client. A limit may set another status., headers: *retry}
        default: *problem
  /api/v0/forward-auth/nginx:
    get:
      operationId: forwardAuthNginx
      summary: Apply limits and address locks for nginx
      security: [apiToken: [], proxyToken: []]
      parameters: *forwarded
      responses:
        "200": {description: Allowed.}
        "403": {description: Refused., headers: *retry}
        default: *problem

  /api/v0/limits/{name}/reset:
    post:
      operationId: reset
      summary: Forget one key of a limit
      security: &admin [adminToken: []]
      parameters: [*name]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
      responses:
        "200": {description: Done., content: {application/json: {schema: {$ref: "#/components/schemas/Reset"}}}}
        default: *problem
  /api/v0/limits/{name}/rate:
    put:
      operationId: setRate
      summary: Change a limit's rate on every replica
      description: >-
        It applies to charges that bring no rate, reaches every replica within a second, and holds through reloads and restarts, each of
        which logs a warning. A replica that starts while a shared store is down uses the settings' rate until it reaches the store.
      security: *admin
      parameters: [*name]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewRate"}}}}
      responses:
        "200": &rated {description: Done., content: {application/json: {schema: {$ref: "#/components/schemas/LimitRate"}}}}
        default: *problem
    delete:
      operationId: restoreRate
      summary: Change a limit's rate back to that of the settings
      security: *admin
      parameters: [*name]
      responses:
        "200": *rated
        default: *problem
  /api/v0/rates:
    get:
      operationId: listRates
      summary: List the limits and their rates
      security: *admin
      responses:
        "200": {description: The limits., content: {application/json: {schema: {$ref: "#/components/schemas/Rates"}}}}
        default: *problem
  /api/v0/guards:
    get:
      operationId: listGuards
      summary: List the names of a site's guards
      security: *admin
      parameters: [*site]
      responses:
        "200": {description: The names., content: {application/json: {schema: {$ref: "#/components/schemas/Guards"}}}}
        default: *problem
  /api/v0/sites:
    get:
      operationId: listSites
      summary: List the sites, the top level first
      security: *admin
      responses:
        "200": {description: The sites., content: {application/json: {schema: {$ref: "#/components/schemas/Sites"}}}}
        default: *problem
  /api/v0/backup:
    get:
      operationId: backup
      summary: Download the disk store's state
      description: Any other store is a 400.
      security: *admin
      responses:
        "200":
          description: A state file, which a server can start from as state.db. It holds no secret.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: *problem
  /api/v0/release:
    post:
      operationId: release
      summary: Release a user, an address and its subnet, or what that pair meets
      description: A user stands for all the account's names. It also lifts any block on that user or on that one address.
      security: *admin
      requestBody: *login
      responses:
        "200": {$ref: "#/components/responses/Cleared"}
        default: *problem
  /api/v0/account:
    get:
      operationId: account
      summary: Describe a user's account, an address or the two, and what refuses them at any guard
      security: *admin
      parameters:
        - *site
        - *guard
        - &user {name: user, in: query, schema: {type: string}}
        - &realm {name: realm, in: query, schema: {type: string}}
        - &ip {name: ip, in: query, schema: {type: string}}
        - {name: other_sites, in: query, description: Also look for a refused user of that name at the other sites., schema: {type: boolean, default: true}}
      responses:
        "200": {description: The account., content: {application/json: {schema: {$ref: "#/components/schemas/Account"}}}}
        default: *problem
  /api/v0/revoke:
    post:
      operationId: revoke
      summary: Void one device or one known address of a user's account
      description: One that the account does not have is a 404.
      security: *admin
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Revocation"}}}}
      responses:
        "200": {description: Done., content: {application/json: {schema: {$ref: "#/components/schemas/Revoked"}}}}
        default: *problem
  /api/v0/bans:
    get:
      operationId: listBans
      summary: List the locked and blocked addresses of all sites, for a firewall
      security: *admin
      responses:
        "200": {description: "The bans, in order. None overlap.", content: {application/json: {schema: {$ref: "#/components/schemas/Bans"}}}}
        default: *problem
  /api/v0/report:
    get:
      operationId: report
      summary: Tell what has happened in a span of time, on all replicas
      description: It answers 404 while history is off.
      security: *admin
      parameters:
        - {name: since, in: query, schema: {type: string}, description: "RFC 3339, or such as 12h, 22:00 or yesterday, in the server's zone. The default is 24 hours before until."}
        - {name: until, in: query, schema: {type: string}, description: The same. The default is now.}
        - {name: site, in: query, schema: {type: string}, description: "One site, or a set of users. The default is all."}
        - {name: guard, in: query, schema: {type: string}, description: One guard. The default is all.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 10}, description: The most rows in each list and section.}
      responses:
        "200": {description: The report., content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
        default: *problem
  /api/v0/blocks:
    get:
      operationId: listBlocks
      summary: List the blocks, or those that refuse a user or an address
      security: *admin
      parameters: [*site, *guard, *user, *realm, *ip]
      responses:
        "200": {description: "The blocks, oldest first.", content: {application/json: {schema: {$ref: "#/components/schemas/Blocks"}}}}
        default: *problem
    post:
      operationId: block
      summary: Refuse a user or some addresses at every guard, for a time
      security: *admin
      requestBody: {required: true, content: &block {application/json: {schema: {$ref: "#/components/schemas/Block"}}}}
      responses:
        "200": {description: Done., content: *block}
        default: *problem
    delete:
      operationId: unblock
      summary: Lift the block on a user, or on exactly those addresses
      security: *admin
      parameters: [*site, *user, *realm, *ip]
      responses:
        "200": {description: Done., content: {application/json: {schema: {$ref: "#/components/schemas/Unblocked"}}}}
        default: *problem
  /api/v0/meta/login-rate-limit:
    get:
      operationId: listEntries
      summary: List a guard's entries
      security: *admin
      parameters:
        - *site
        - *guard
        - {name: include, in: query, schema: {type: string, enum: [locked, all], default: locked}}
        - {name: scope, in: query, description: A rule's name., schema: {type: string}}
        - {name: q, in: query, description: "A part of the identifier, ignoring case, accents and spaces. An address also finds the networks around it, and a network all that it overlaps.", schema: {type: string}}
        - {name: user, in: query, description: Only what a release of this user would remove., schema: {type: string}}
        - {name: realm, in: query, description: "That user's tenant. Alone, it lists the entries of all that tenant's users.", schema: {type: string}}
        - {name: ip, in: query, description: "Only what a release of this address, or of the pair, would remove.", schema: {type: string}}
        - {name: limit, in: query, description: "A page has at most 10,000.", schema: {type: integer, minimum: 1, default: 500}}
        - {name: cursor, in: query, description: An earlier next_cursor., schema: {type: string}}
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/Listing"}}}}
        default: *problem
    delete:
      operationId: clearEntries
      summary: Release all of a guard's entries, and keep its trust
      security: *admin
      parameters: [*site, *guard]
      responses:
        "200": {$ref: "#/components/responses/Cleared"}
        default: *problem
  /api/v0/meta/login-rate-limit/{id}:
    delete:
      operationId: releaseEntry
      summary: Release one entry
      security: *admin
      parameters: [*id, *site, *guard]
      responses:
        "200": {description: Done., content: {application/json: {schema: {$ref: "#/components/schemas/Released"}}}}
        default: *problem

components:
  securitySchemes:
    apiToken: {type: http, scheme: bearer}
    adminToken: {type: http, scheme: bearer}
    proxyToken: {type: apiKey, in: header, name: X-Slowdoor-Token, description: "The API token, where Authorization is the client's own."}
  headers:
    RetryAfter: {description: Seconds to wait., required: true, schema: {type: integer}}
  requestBodies:
    Login: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Login"}}}}
  responses:
    Health: {description: It is so., content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
    Settlement: {description: What the outcome did., content: {application/json: {schema: {$ref: "#/components/schemas/Settlement"}}}}
    Cleared: {description: Done., content: {application/json: {schema: {$ref: "#/components/schemas/Cleared"}}}}
    Problem:
      description: An error, with status 400, 401, 403, 404, 405, 413 or 503.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Login:
      type: object
      additionalProperties: false
      properties: &loginFields
        site: {type: string, description: "A site, or the name of its users. The default is the top level."}
        guard: {type: string, default: login}
        user: {type: string, description: "The name as given, whether or not it exists."}
        realm: {type: string, description: The user's tenant.}
        ip: {type: string, description: The client's address.}
        peer: {type: string, description: "In place of ip, the TCP peer."}
        forwarded:
          description: With peer, the values of the forwarding header's lines.
          oneOf: [{type: array, items: {type: string}}, {type: string}]
        secret: {type: string, description: "The password or a keyed digest of it, so that a repeated wrong one counts once."}
        device: {type: string, description: The value of the client's slowdoor_device cookie.}
        challenge_pass: {type: string, description: A solved challenge.}
        step_up: {type: boolean, description: "The client can solve a challenge, so ask for one in a wave and past a spent ceiling."}
        email: {type: string, description: "The account's own address, for notices. Never one that the client typed."}
        max_wait_ms: {type: integer, minimum: 0, maximum: 60000, description: How long to wait for attempts in flight.}
    Trust:
      type: object
      additionalProperties: false
      description: With account, email is learned too, and must have been verified.
      properties:
        <<: *loginFields
        account: &account {type: string, maxLength: 250, description: "The account's own login name. An id must be one that can be nobody's name."}
        account_id: &accountID {type: string, maxLength: 250, description: An id that the account keeps when it is renamed.}
        device_name: &deviceName {type: string, description: 'For the list of devices, such as "Firefox on Linux".'}
        no_device: &noDevice {type: boolean, description: "The client would not keep a device token, so issue none."}
    Revocation:
      type: object
      additionalProperties: false
      description: It has either a device_id or an ip.
      required: [user]
      properties: {site: {type: string}, guard: {type: string, default: login}, realm: {type: string}, user: {type: string}, device_id: {type: string}, ip: {type: string}}
    Outcome:
      type: object
      additionalProperties: false
      required: [outcome]
      properties:
        outcome:
          type: string
          enum: [success, failure, pending, cancel, inconclusive]
          description: >-
            pending is for a right password whose second factor is still to come, and cancel for a secret that was not checked. Neither counts
            or earns anything. inconclusive is for one that may have been checked, and counts against the name but not the address.
        unknown_user: {type: boolean, description: "With failure: the name has no account. It only marks the log line."}
        confirm: {type: boolean, description: "With success: hold the login and mail the owner, if the guard's confirm calls for that. Leave it out for an account with a second factor. The mail goes to the address from users_file or users_url, or else to the attempt's email."}
        language: {type: string, description: "The client's Accept-Language, for that mail."}
        email: {type: string, maxLength: 250, description: "With success: the account's e-mail address, if the app has verified it."}
        account: *account
        account_id: *accountID
        device_name: *deviceName
        no_device: *noDevice
    Confirm:
      type: object
      additionalProperties: false
      required: [token]
      properties: {token: {type: string}, site: {type: string}, guard: {type: string, default: login}}
    Claim:
      type: object
      additionalProperties: false
      required: [waiting]
      properties: {waiting: {type: string}, code: {type: string}, site: {type: string}, guard: {type: string, default: login}, ip: {type: string}, device: {type: string}}
    Confirmation:
      type: object
      additionalProperties: false
      required: [confirmed]
      properties: {confirmed: {type: boolean}, device: {type: string, description: The new value for the device cookie.}}
    Unlock:
      type: object
      additionalProperties: false
      required: [token]
      properties: {token: {type: string}, site: {type: string}, guard: {type: string, default: login}, device: {type: string}}
    Password:
      type: object
      additionalProperties: false
      description: Send one of the two.
      properties: {password: {type: string}, sha1: {type: string, pattern: "^[0-9A-Fa-f]{40}$"}}
    Take:
      type: object
      additionalProperties: false
      properties:
        key: {type: string, description: "Under a limit by ip or subnet, an address shares its budget with proxied requests from there. Calls with no key share one budget."}
        cost: &cost {type: integer, minimum: 1, default: 1, description: A charge that could never fit is a 400.}
        rate: &rate {type: string, description: "Such as 600/minute or 10000/month. It applies instead of the limit's own."}
        peek: &peek {type: boolean, description: "Change nothing, and answer 200 either way."}
    TakeAll:
      type: object
      additionalProperties: false
      required: [charges]
      properties:
        charges: {type: array, minItems: 1, maxItems: 32, items: {$ref: "#/components/schemas/Charge"}}
        peek: *peek
    Charge:
      type: object
      additionalProperties: false
      required: [limit]
      properties: {limit: {type: string}, key: {type: string}, cost: *cost, rate: *rate}
    Refund:
      type: object
      additionalProperties: false
      properties: {key: {type: string}, cost: *cost, rate: {type: string, description: "Accepted so that a charge's body can be sent again, and not used."}}
    NewRate: {type: object, additionalProperties: false, required: [rate], properties: {rate: *rate}}
    Block:
      type: object
      additionalProperties: false
      description: It has either a user or an ip.
      required: [expires_in]
      properties:
        site: {type: string, description: "The user's site. An answer has the name of that site's users."}
        user: {type: string}
        realm: {type: string, description: The user's tenant.}
        ip: {type: string, description: "An address, a network, or a range written FIRST-LAST."}
        expires_in: {type: integer, minimum: 1, maximum: 31622400, description: Seconds.}
        names: {type: array, readOnly: true, items: {type: string}, description: "The names of the account that has just been blocked, if it has several."}
    Key: {type: object, additionalProperties: false, properties: {key: {type: string}}}

    GuardDecision:
      type: object
      required: [allowed]
      properties: &decisionFields
        allowed: {type: boolean}
        attempt: {type: string, description: The id to settle. Keep it from the client.}
        lane: {type: string, description: "From check: device, known, challenged, suspect or stranger."}
        remaining: {type: integer, description: "From check: the failures left before a limit."}
        reason: {type: string, description: "locked, busy, challenge, blocked, full or unavailable. Any other is a refusal too."}
        rule: {type: string}
        retry_after: {type: integer, description: Seconds.}
        challenge: {$ref: "#/components/schemas/Challenge"}
    Challenge:
      type: object
      description: The id, a dot and the answer make a pass.
      required: [id, provider]
      properties:
        id: {type: string}
        provider: {type: string, description: "pow, turnstile, hcaptcha or recaptcha."}
        difficulty: {type: integer, description: "For pow, the zero bits that the SHA-256 of the pass has to start with."}
        site_key: {type: string, description: "For a CAPTCHA, the widget's key."}
    Settlement:
      type: object
      required: [settled, locked]
      properties:
        settled: {type: boolean, description: "False if the report is late or repeated. An attempt that is exempt, or that a dry run would have refused, holds no place, so a repeat of it is not noticed."}
        locked: {type: boolean, description: This failure began a lock or a wait.}
        retry_after: {type: integer, description: Seconds.}
        device: &device {type: string, description: The new value for the slowdoor_device cookie.}
        blocked: &blocked {type: boolean, description: "The account is blocked under another name, so do not log the client in."}
        held: {type: boolean, description: "The owner has to confirm this login, so do not log the client in."}
        waiting: {type: string, description: "With held: for the client to keep, and to claim the login with."}
    LimitDecision:
      type: object
      required: [allowed, limit, remaining, reset, retry_after, delay_ms]
      properties:
        allowed: {type: boolean}
        name: {type: string, description: "Among several charges, the limit that the figures are about. That is the one that refuses longest, or else has least left."}
        limit: {type: integer}
        remaining: {type: integer}
        reset: {type: integer, description: Seconds until the key has its whole budget again.}
        retry_after: {type: integer, description: Seconds.}
        delay_ms: {type: integer, description: "With a leaky bucket, wait this long before serving the request."}
        reason: {type: string, description: "limited, full or unavailable."}
    UnlockLink:
      type: object
      required: [token, expires_in]
      properties:
        token: {type: string}
        url: {type: string, description: Only if public_url is set.}
        alike: &alike {type: array, items: {type: string}, description: "Other spellings that have logged in, and that this call was not about."}
        expires_in: {type: integer, description: Seconds.}
    DovecotAnswer:
      type: object
      required: [status, msg]
      properties: {status: {type: integer, description: Negative to refuse.}, msg: {type: string}}
    Trusted: {type: object, required: [trusted], properties: {trusted: {type: boolean}, device: *device, blocked: *blocked, retry_after: {type: integer}}}
    Unlocked: {type: object, required: [unlocked, device], properties: {unlocked: {type: boolean}, device: *device}}
    Breached: {type: object, required: [breached, count], properties: {breached: {type: boolean}, count: {type: integer}}}
    Forgotten:
      type: object
      required: [forgotten]
      properties:
        forgotten: {type: boolean, description: False if the name has not logged in at this guard.}
        names: &names {type: array, items: {type: string}, description: The account's names.}
        devices: {type: integer}
        addresses: {type: integer}
        alike: *alike
        trusted_at_other_guards: {type: array, items: {type: string}, description: The guards at which the user still has trust.}
    Revoked: {type: object, required: [revoked], properties: {revoked: {type: boolean}}}
    Reset: {type: object, required: [reset], properties: {reset: {type: boolean}}}
    Refunded: {type: object, required: [refunded], properties: {refunded: {type: integer}}}
    Rates: {type: object, required: [limits], properties: {limits: {type: array, items: {$ref: "#/components/schemas/LimitRate"}}}}
    LimitRate:
      type: object
      required: [name, rate, configured]
      properties:
        name: {type: string}
        rate: {type: string, description: The rate in force.}
        configured: {type: string, description: The rate in the settings.}
    Released: {type: object, required: [released], properties: {released: {type: boolean}}}
    Unblocked: {type: object, required: [unblocked], properties: {unblocked: {type: boolean}, names: *names}}
    Report:
      type: object
      required: [since, until, successes, failures, refusals, by_guard, not_running, partial]
      properties:
        since: &moment {type: string, format: date-time}
        until: *moment
        successes: {type: integer}
        failures: {type: integer}
        refusals: {type: integer}
        dry_run_refusals: {type: integer, description: Each is also counted under its outcome.}
        pending: {type: integer}
        held: {type: integer}
        inconclusive: {type: integer}
        worst_hour:
          type: object
          description: The one with the most failures and refusals, in a span of two hours or more.
          properties: {since: *moment, failures: {type: integer}, refusals: {type: integer}}
        by_guard: {type: array, items: {$ref: "#/components/schemas/GuardCounts"}}
        not_running: {type: array, items: {$ref: "#/components/schemas/Span"}, description: When no replica was running with history on.}
        lists: {$ref: "#/components/schemas/Span"}
        sources: &leaders {type: array, items: {$ref: "#/components/schemas/Leader"}}
        subnets: *leaders
        targets: *leaders
        refused_users: *leaders
        held_users: *leaders
        signals: &journal {$ref: "#/components/schemas/Journal"}
        locks: *journal
        held_logins: *journal
        changes: *journal
        service: *journal
        partial: {type: boolean, description: "The store is down, so this is only what the replica has not been able to write."}
        unreadable_records: {type: integer, description: "Damaged, or written by a newer version."}
    Span:
      type: object
      required: [since, until]
      properties: {since: *moment, until: *moment}
    GuardCounts:
      type: object
      properties:
        site: {type: string}
        users: {type: string}
        guard: {type: string}
        successes: {type: integer}
        failures: {type: integer}
        refusals: {type: integer}
        dry_run_refusals: {type: integer, description: Each is also counted under its outcome.}
        pending: {type: integer}
        held: {type: integer}
        inconclusive: {type: integer}
    Leader:
      type: object
      required: [name, count]
      properties:
        name: {type: string, description: "An address, a network, or a client's own text."}
        realm: {type: string}
        count: {type: integer, description: "Among very many it can be too low, but never too high."}
        known_user: {type: boolean, description: The name has logged in before.}
        site: {type: string}
        users: {type: string}
        guard: {type: string}
    Journal:
      type: object
      required: [total, left_out, entries]
      properties:
        total: {type: integer}
        left_out: {type: integer, description: How many the journal had no room for.}
        entries: {type: array, items: {$ref: "#/components/schemas/JournalEntry"}, description: Newest first.}
    JournalEntry:
      type: object
      required: [time, kind]
      properties:
        time: *moment
        kind: {type: string, description: "The event's name in the log, or started, stopped or history_lost."}
        site: {type: string}
        users: {type: string}
        guard: {type: string}
        signal: {type: string}
        realm: {type: string}
        user: {type: string}
        ip: {type: string}
        source: {type: string, description: "A network, a range or a device."}
        rule: {type: string, description: A rule or a limit.}
        seconds: {type: integer, description: How long a lock or a block lasts.}
        count: {type: integer}
        dry_run: {type: boolean}
        detail: {type: string, description: "A signal's evidence, or a store's trouble."}
        replica: {type: string}
        from: {type: string, description: Where a change was made from.}
    Bans:
      type: object
      required: [bans, truncated]
      properties:
        bans: {type: array, maxItems: 50000, items: {$ref: "#/components/schemas/Ban"}}
        truncated: {type: boolean, description: "There are too many, and some are left out."}
    Ban:
      type: object
      required: [ip, expires_in, reason]
      properties:
        ip: {type: string, description: An address or a network.}
        expires_in: {type: integer, minimum: 1, description: Seconds.}
        reason: {type: string, description: locked or blocked.}
        guard: {type: string, description: The lock's guard.}
        rule: {type: string, description: The lock's rule.}
    Blocks:
      type: object
      required: [blocks]
      properties:
        blocks: {type: array, items: {$ref: "#/components/schemas/Block"}}
        dry_run: {type: boolean, description: The guard only reports them.}
    Cleared:
      type: object
      required: [cleared]
      properties:
        cleared: {type: integer, description: Entries.}
        unblocked: {type: integer, description: Blocks that a release has lifted.}
        names: *names
    Guards: {type: object, required: [guards], properties: {guards: {type: array, items: {type: string}}}}
    Sites:
      type: object
      required: [sites]
      properties:
        sites:
          type: array
          items:
            type: object
            required: [name, users, proxied, guards]
            properties:
              name: {type: string, description: It is empty for the top level.}
              users: {type: string}
              hosts: {type: array, items: {type: string}}
              path: {type: string}
              app: {type: string}
              proxied: {type: boolean, description: It has an upstream.}
              guards: {type: array, items: {type: string}}
    PAMStep:
      type: object
      additionalProperties: false
      required: [step]
      properties:
        step: {type: string, enum: [begin, failure, success, session]}
        user: {type: string}
        ip: {type: string}
        site: {type: string, default: pam}
        users: {type: string, description: "In place of site, the users to share."}
        guard: {type: string, default: login}
    Health: {type: object, required: [status], properties: {status: {type: string}}}
    Problem: {type: object, required: [detail], properties: {detail: {type: string}}}

    Listing:
      type: object
      required: [config, tracked_entries, locked_entries, returned_entries, next_cursor, entries]
      properties:
        config: {$ref: "#/components/schemas/Guard"}
        tracked_entries: {type: integer}
        locked_entries: {type: integer}
        estimated: {type: boolean, description: The two totals come from a sample.}
        returned_entries: {type: integer}
        next_cursor: {type: string, nullable: true, description: It is null on the last page.}
        entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}
    Account:
      type: object
      description: Names in it may be a client's own bytes. Escape them wherever you show them.
      required: [known, refused, names, addresses, devices, attempts, checks, entries, blocks, others]
      properties:
        user: {type: string, description: The account's own name.}
        realm: {type: string}
        email: {type: string}
        known: {type: boolean, description: It has logged in.}
        refused: {type: boolean, description: One of the checks refuses.}
        names: *names
        addresses:
          type: array
          items:
            type: object
            required: [guard, ip, last_used]
            properties: {guard: {type: string}, ip: {type: string}, last_used: &time {type: string, format: date-time}}
        devices:
          type: array
          items:
            type: object
            required: [guard, id, first_used, last_used]
            properties: {guard: {type: string}, id: {type: string}, name: {type: string}, ip: {type: string}, first_used: *time, last_used: *time}
        attempts:
          type: array
          description: The latest 16 of the owner's and 16 of strangers', newest first. There are none if history is off.
          items:
            type: object
            required: [guard, time, count, outcome, user, own]
            properties:
              guard: {type: string}
              site: {type: string}
              time: *time
              count: {type: integer, description: Like attempts in a row are listed as one.}
              outcome: {type: string, description: "succeeded, failed, refused, pending, held, inconclusive or trusted."}
              user: {type: string, description: The name as it was typed.}
              ip: {type: string}
              lane: {type: string}
              reason: {type: string}
              rule: {type: string}
              dry_run: {type: boolean}
              repeat: {type: boolean}
              own: {type: boolean, description: "It had the right secret, was in a trusted lane, or came from the address of such an attempt."}
        checks:
          type: array
          description: What each guard would tell a client with no device token, under each name. Refusals come first.
          items:
            type: object
            required: [guard, allowed]
            properties:
              <<: *decisionFields
              guard: {type: string}
              user: {type: string}
              remedies: {type: array, items: {type: string}, description: "unblock, trust, unlock_link or release, the one that lets the fewest others in first."}
        entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        blocks: {type: array, items: {$ref: "#/components/schemas/Block"}}
        others:
          type: array
          description: "Users who may have been meant: other spellings, and refused users of that name in a tenant or at another site."
          items:
            type: object
            required: [user]
            properties: {site: {type: string}, realm: {type: string}, user: {type: string}, refused_at: {type: string, description: A guard.}}
    Entry:
      type: object
      required: [id, scope, identifier, attempts, in_flight, locked, locked_for_seconds, lockout_level]
      properties:
        guard: {type: string, description: Only in an account.}
        id: {type: string}
        scope: {type: string, description: The rule's name.}
        identifier: {type: string, description: It holds up to 64 bytes that a client chose. Escape it wherever you show it.}
        attempts: {type: integer, description: "Failures. During a lock, the count that caused it."}
        in_flight: {type: integer}
        locked: {type: boolean}
        locked_for_seconds: {type: integer}
        lockout_level: {type: integer}
        demoted_for_seconds: {type: integer, description: "A demotion refuses nothing, so its entry is not locked."}
        dry_run: {type: boolean, description: The lock or demotion is only reported.}
    Guard:
      type: object
      required: [enabled, dry_run, backend, on_outage, rules]
      properties:
        enabled: {type: boolean}
        dry_run: {type: boolean}
        backend: {type: string}
        on_outage: {type: string}
        max_attempts: {type: integer}
        max_attempts_per_ip: {type: integer}
        max_attempts_per_subnet: {type: integer}
        window_seconds: {type: number}
        backoff_base_seconds: {type: number}
        backoff_max_seconds: {type: number}
        subnet_prefix_v4: {type: integer}
        subnet_prefix_v6: {type: integer}
        rules: {type: array, items: {$ref: "#/components/schemas/Rule"}}
    Rule:
      type: object
      required: [name, by, lanes, on_limit, cleared_by_success, dry_run]
      properties:
        name: {type: string}
        by: {type: string}
        lanes: {type: array, items: {type: string}}
        max_failures: {type: integer}
        window_seconds: {type: number}
        lock_seconds: {type: number}
        max_lock_seconds: {type: number}
        free: {type: integer}
        wait_seconds: {type: number}
        drain_seconds: {type: number}
        on_limit: {type: string}
        cleared_by_success: {type: boolean}
        dry_run: {type: boolean}
