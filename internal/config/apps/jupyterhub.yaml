# JupyterHub 5, with an authenticator that takes a name and a password.
guards:
  login:
    ignore_case: true

# This joins the names that username_map or PAM take for one. The hub has neither an
# id nor an e-mail address to tell.
identify: {get: /hub/api/user, account: json:name}

logins:
  - match: POST /hub/login
    page: /hub/login
    user: form:username
    # PAM would end a name at a NUL, and a directory server may skip other characters.
    names: &names '[\pL\pM\pN ._+@''\\-]+'
    secret: [form:password, "form:otp?"]
    # The hub checks the password of someone who is signed in, too. It then sets
    # no new cookie, but it redirects only if the password is right. The first test
    # is there for learn, which recognises an app by its cookie.
    success: [{status: [302], cookie: jupyterhub-hub-login}, {status: [302]}]

  # Asking for an API token with a password. The hub skips the password if a
  # cookie or a token says who is asking, so only a request with neither earns trust.
  - match: "POST /hub/api/users/{name}/tokens"
    when: {"json:auth.password": &any '(?s).', "header:Authorization": '^$'}
    user: json:auth.username
    names: *names
    secret: [json:auth.password, "json:auth.otp?"]
    drop_cookies: ["*"]
    success: {status: [201]}
    identify: off # it begins no session
  - match: "POST /hub/api/users/{name}/tokens"
    when: {"json:auth.password": *any}
    user: json:auth.username
    names: *names
    secret: [json:auth.password, "json:auth.otp?"]
    pending: {status: [201]}
    drill: {headers: {Authorization: token unknown}}
