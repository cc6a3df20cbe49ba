# Gitea 1.25 to 1.27, and Forgejo: every place where they check a password or a code.
#
# Good to know:
# - It is tested against Gitea 1.25.5. Where the source of 1.27 or Forgejo answers differently,
#   it is tested against a stand-in that answers so. Their pages have not been tried with
#   identify.
# - If ROOT_URL has a path, make Gitea a site with that path, or have a front proxy strip it.
#   With USE_SUB_URL_PATH it has to be such a site, with strip_path: false.
# - Logging in works under any COOKIE_NAME. Under one that is not listed below, all users share
#   one budget for codes and for the present password, and a second factor earns no trust.
# - Each further e-mail address of an account is another name, with its own 5 guesses. Blocks
#   and releases cover it once someone has logged in by it.
# - A password of exactly 40 lower-case hex digits is taken for a token, so it works on the
#   login form but not as Basic. A token that is mistyped, or typed as the form's name, is a
#   name to slowdoor.
# - Bearer tokens and ?token= pass uncounted: they cannot be passwords, and are too long to
#   guess.
# - An account with a second factor earns trust once its code is right on the login page. A
#   security key earns none.
# - Sessions begun by an outside provider or a remember-me cookie share one budget for codes and
#   one for the present password. When that is spent, the password and a security key still
#   work.
# - Basic credentials are checked against Gitea first, also on pages that would ignore them.
strip_path: true # under a path, which then belongs in ROOT_URL

guards:
  login:
    ignore_case: true
    names_per_account: 2 # the e-mail address works as the name
  otp:
    preset: code
    ignore_case: true
    # All who come from an outside provider share one budget. A lock that doubles
    # would grow to a day on their typing mistakes alone, so this rule drains.
    rules:
      user: off
      codes: {by: user, free: 5, wait: 5m, drain: 1h, cleared_by_success: true}
  # A reset names no user, so its second factor is counted by address alone.
  reset:
    preset: code
    rules: {ip: {max_failures: 10}}
  # By address alone, and forgiving, so that one revoked token locks no office.
  tokens:
    preset: layered
    signals: off # a program cannot solve a challenge, and a token has no name
    forgive_repeats: true
    ip_prefix_v6: 64
    subnet_prefix_v6: 48
    rules: {user_ip: off}

# The API takes no session, so two pages say who has signed in. An address is one account's
# only, and the primary one counts once it has the green label "Activated". Without
# REGISTER_EMAIL_CONFIRM Gitea activates it unchecked, but still for that account alone.
# The id shows that a name has passed to someone else after a rename.
identify:
  - get: /user/settings/account
    account: "html:#navbar .user-menu > .header > strong"
    email: "html:.user-setting-content .content:haschild(.primary.label) > strong"
    verified: "html:.user-setting-content .content:haschild(.primary.label) > .green.label"
  - get: /repo/create
    id: "html:form input[name=uid] @value"

# A redirect is a 303, a 204 for htmx, or JSON for the pages' own scripts. The
# cookie "lang" comes with every sign-in, whatever the session's cookie is called.
logins:
  - match: POST /user/login
    page: /user/login
    user: form:user_name
    secret: form:password
    # Gitea answers "logged in" to anyone who has a session or a remember-me
    # cookie, whatever name and password they post. Both can be renamed.
    drop_cookies: ["*", "!lang", "!redirect_to"]
    # The * allows for a path in ROOT_URL that a front proxy strips.
    pending: &secondFactor
      - location: ["*/user/two_factor", "*/user/webauthn"]
      - {header: &json {Content-Type: application/json*}, body: ['/user/two_factor"', '/user/webauthn"']}
    # With ?lang= any answer sets that cookie, but then as a lasting one. Under a
    # path, a sign-in also deletes an older one, with an age of 0.
    failure: &choseLanguage {header: {Set-Cookie: "lang=*Max-Age=2147483647*"}}
    success: &signedIn
      - {status: [303, 204], cookie: lang}
      - {status: [200], header: *json, body: '"redirect"', cookie: lang}
    # The stock names: Gitea's up to 1.27, its later one, and Forgejo's.
    session: &session i_like_gitea|gitea_session|session

  # Linking an outside account. With no link pending, no password is checked. These
  # forms need the session, so only a new one shows that someone has signed in.
  - match: [POST /user/link_account_signin, POST /user/openid/connect]
    user: form:user_name
    secret: form:password
    neutral:
      - status: [403, 500]
      - location: "*/user/login/openid"
      - {header: *json, body: '/user/login/openid"'}
    pending: *secondFactor
    success:
      - {status: [303, 204], cookie: &sessions [i_like_gitea, gitea_session, session]}
      - {status: [200], header: *json, body: '"redirect"', cookie: *sessions}
    session: *session
    drill: {skip: it needs a login at an outside provider first}

  - match: [POST /user/two_factor, POST /user/two_factor/scratch]
    guard: otp
    user: &sessionsUser session:i_like_gitea|gitea_session|session
    secret: ["form:passcode?", "form:token?"]
    neutral: {status: [500]}
    failure: *choseLanguage
    success: *signedIn
    session: *session

  - match: POST /user/recover_account
    guard: reset
    secret: [form:password, "form:passcode?", "form:token?"]
    success: *signedIn

  - match: POST /user/activate
    when: {"form:password": .}
    guard: reset
    secret: form:password
    success: *signedIn

  # Changing the password, and deleting the account, ask for the present one.
  - match: POST /user/settings/account
    user: *sessionsUser
    secret: "form:old_password?" # an account from OAuth has none yet
    neutral:
      - &csrfRefusal {status: [400], header: {Content-Type: text/plain*}}
      - location: "*/user/login"
    success: {cookie: "*flash=success*"}
  # A wrong password gets a page, or from Gitea 1.27 on a 400 with JSON.
  - match: POST /user/settings/account/delete
    user: *sessionsUser
    secret: form:password
    neutral: *csrfRefusal
    pending:
      - status: [303, 204]
      - {status: [200], header: *json, body: '"redirect"'}

  # Here Basic holds an OAuth application's own id and secret, not a user's.
  - match: [POST /login/oauth/access_token, POST /login/oauth/introspect]
    guard: tokens
    secret: basic
    neutral: {status: [400, 401]}
    success: {status: [200]}

  # A token or an OAuth JWT can be the name or the password. Gitea then ignores
  # the name, and slowdoor never keeps it. Gitea would also try a wrong token as the
  # named user's password, so it is asked about in a form that can only be a token.
  - match: "* /"
    when: {basic: '^[\s"]*((?i:token|bearer) )?([0-9a-f]{40}|eyJ[\w-]+\.[\w-]+\.[\w-]+)[\s"]*$'}
    guard: tokens
    secret: basic
    verify: {get: /api/v1/user, bearer: true}

  # A one-time code works only once, so verify would spend it. The API's own answer
  # will do: there a wrong password or code always gets 401. It earns no trust, since
  # a token in the query would get the same answer without the password.
  - match: "* /api/v1/{path...}"
    when: {"header:X-Gitea-OTP": .}
    user: basic
    secret: &withCode [basic, "header:X-Gitea-OTP?", "header:X-Forgejo-OTP?"]
    pending: &accepted {status: [200, 201, 202, 204, 206, 301, 302, 303, 304, 307, 403, 404, 409, 422]}
    drill: {request: GET /api/v1/user, headers: {X-Gitea-OTP: "000000"}, success: {status: [200]}}
  - match: "* /api/v1/{path...}"
    when: {"header:X-Forgejo-OTP": .}
    user: basic
    secret: *withCode
    pending: *accepted
    drill: {request: GET /api/v1/user, headers: {X-Forgejo-OTP: "000000"}, success: {status: [200]}}

  - match: "* /"
    user: basic
    secret: *withCode
    verify: {get: /api/v1/user, user: [json:login, json:email]}
    # Users see their own primary address here, even if it is hidden from others. An account
    # becomes active by the link that is mailed there, or by an administrator's word.
    identify: {account: json:login, id: json:id, email: json:email, verified: json:active}

limits:
  - name: gitea-forgot-password
    match: POST /user/forgot_password
    rate: 30/hour

# For breach, if that is set.
new_passwords:
  - match: [POST /user/sign_up, POST /user/link_account_signup, POST /user/recover_account, POST /user/settings/account, POST /user/settings/change_password]
    password: form:password
