# Gitea 1.25: every place where it checks a password or a code.
guards:
  login:
    ignore_case: true
  otp:
    preset: code
    ignore_case: true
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

logins:
  - match: POST /user/login
    page: /user/login
    user: form:user_name
    secret: form:password
    # Gitea answers "logged in" to anyone who has a session or a remember-me
    # cookie, whatever name and password they post.
    drop_cookies: [i_like_gitea, gitea_incredible]
    # The * allows for a path in ROOT_URL that a front proxy strips.
    pending: {location: ["*/user/two_factor", "*/user/webauthn"]}
    success: {status: [303, 204], cookie: i_like_gitea}
    session: i_like_gitea

  # Linking an outside account. With no link pending, no password is checked.
  - match: [POST /user/link_account_signin, POST /user/openid/connect]
    user: form:user_name
    secret: form:password
    neutral:
      - status: [403, 500]
      - location: "*/user/login/openid"
    pending: {location: ["*/user/two_factor", "*/user/webauthn"]}
    success: {status: [303, 204], cookie: i_like_gitea}
    session: i_like_gitea

  - match: [POST /user/two_factor, POST /user/two_factor/scratch]
    guard: otp
    user: session:i_like_gitea
    secret: ["form:passcode?", "form:token?"]
    neutral: {status: [500]}
    success: {status: [303, 204], cookie: i_like_gitea}
    session: i_like_gitea

  - match: POST /user/recover_account
    guard: reset
    secret: [form:password, "form:passcode?", "form:token?"]
    success: {status: [303, 204], cookie: i_like_gitea}

  - match: POST /user/activate
    when: {"form:password": .}
    guard: reset
    secret: form:password
    success: {status: [303, 204], cookie: i_like_gitea}

  # Changing the password, and deleting the account, ask for the present one.
  - match: POST /user/settings/account
    user: session:i_like_gitea
    secret: "form:old_password?" # an account from OAuth has none yet
    neutral:
      - status: [400]
      - location: "*/user/login"
    success: {cookie: "gitea_flash=success*"}
  - match: POST /user/settings/account/delete
    user: session:i_like_gitea
    secret: form:password
    neutral: {status: [400]}
    pending: {status: [303, 204]}

  # Here Basic holds an OAuth application's own id and secret, not a user's.
  - match: [POST /login/oauth/access_token, POST /login/oauth/introspect]
    guard: tokens
    secret: basic
    neutral: {status: [400, 401]}
    success: {status: [200]}

  # A token or an OAuth JWT can be the name or the password. Gitea then ignores
  # the name, and slowdoor never keeps it.
  - match: "* /"
    when: {basic: '^[\s"]*((?i:token|bearer) )?([0-9a-f]{40}|eyJ[\w-]+\.[\w-]+\.[\w-]+)[\s"]*$'}
    guard: tokens
    secret: basic
    verify: {get: /api/v1/user}

  - match: "* /"
    user: basic
    secret: [basic, "header:X-Gitea-OTP?"]
    verify: {get: /api/v1/user, user: [json:login, json:email]}

limits:
  - name: gitea-forgot-password
    match: POST /user/forgot_password
    rate: 30/hour

# For breach, if that is set.
new_passwords:
  - match: [POST /user/sign_up, POST /user/recover_account, POST /user/settings/account, POST /user/settings/change_password]
    password: form:password
