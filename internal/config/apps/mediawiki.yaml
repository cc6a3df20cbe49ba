# MediaWiki 1.39, with its bundled second factor.
#
# The login page has a name in every language, which may come in the path, the
# query or the body. So each door matches every path, and is known by its fields.
#
# Good to know:
# - Trust goes to the name as it was typed, so a browser that is known as mara is a stranger as
#   Mara.
# - A bot password sent as Mara@bot counts under the bot's name, so it works while Mara is
#   locked. The part after the @ may have underscores.
# - The form for a new account has the login's fields. It is refused while its name is locked,
#   and creating an account with a password for someone else counts as one wrong password.
# - A browser that has tried two names in one session earns no trust by its code, and shares a
#   budget with all others that have. Closing the browser ends that session.
# - The REST API takes no password. Reset mails, the code that turns the second factor off, and
#   the API's oathvalidate are left to MediaWiki's own limits; the last two need a signed-in
#   user, who gets 10 codes a minute.
# - The prompt for a new password is taken for a second factor's, so a login with a temporary or
#   a weak password is not held for confirmation. A temporary one is typed at the login page, so
#   it does not pass a lock.
# - If a login extension maps one name to another, a right password counts as a wrong one.
guards:
  # MediaWiki's prompt for a code does not say whose it is, so a stranger can have
  # wrong codes counted against any name. Unlike the preset "code", the default one
  # then still lets in the owner's known browser.
  codes:
    forgive_repeats: false

# Without assert, the API would answer a visitor too, with an IP address for a name. Only
# an address that has been confirmed by mail has a date in emailauthenticated.
identify:
  get: /api.php?action=query&meta=userinfo&uiprop=email&assert=user&format=json
  account: json:query.userinfo.name
  id: json:query.userinfo.id
  email: json:query.userinfo.email
  verified: json:query.userinfo.emailauthenticated

logins:
  # The prompt for a new password, after a temporary or a weak one, leaves the name
  # empty. It must still have the field, or MediaWiki could take a name from elsewhere.
  - match: POST /
    when: {"form:wpPassword": ., "form:wpName": ^$}
    page: &page "?title=Special:UserLogin"
    user: form:wpName
    secret: form:wpPassword
    pending: [{cookie: "*UserName"}, {body: &newPassword '<input id="mw-input-retype"'}]
    drill: {skip: it takes a new password}

  # Logging in, confirming the password before a change of password or e-mail
  # address, and creating an account.
  - match: POST /
    when: {"form:wpPassword": .}
    page: *page
    user: form:wpName
    # MediaWiki reads a name as a page's title. It drops a prefix such as "User:",
    # decodes entities such as "&oacute;", and takes an underscore for a space.
    names: &names '[^_:;#<>\[\]|{}/\p{Cc}\x{FFFD}]+'
    secret: form:wpPassword
    # It shows the form for a new account again, and so has checked no password.
    neutral: {status: [200], header: &html {Content-Type: text/html*}, body: '<input id="wpRetype"'}
    # It asks for a code, or for a new password in place of a temporary or a weak one.
    pending: {status: [200], header: *html, body: ['<input id="wpOATHToken"', *newPassword]}
    # Someone who is signed in can make any page answer with a redirect and login
    # cookies, so the cookie has to name the user.
    success: &signedIn {cookie: "*UserName={User}"}
    session: &session "*_session"
    drill:
      page: /index.php?title=Special:UserLogin
      request: [POST /index.php?title=Special:UserLogin, POST /index.php/Special:UserLogin]

  # The API's action=login. Without a token it only hands one out. A bot password
  # comes as Mara@bot with PASSWORD, or as Mara with bot@PASSWORD.
  - match: POST /
    when: {"form:lgpassword": ., "form:lgtoken": .}
    user: form:lgname
    names: '[^_:;#<>\[\]|{}/@\p{Cc}\x{FFFD}]+(@[^:;\p{Cc}]*)?'
    secret: form:lgpassword
    # A bot's cookie does not name it, so a bot that is signed in must not get it renewed.
    drop_cookies: ["*BPsession*"]
    # It cannot ask for a code, but it leaves the login pending. It also aborts for other
    # reasons, before it has checked a password. Anyone can have a page of their own
    # served as JSON, but only the API's answers have this file name.
    pending:
      header: &json {Content-Type: application/json*, Content-Disposition: "*filename=api-result.json"}
      body:
        - '"result":"Aborted","reason":"Authentication requires user interaction'
        - '"result":"Aborted","reason":{"code":"api-login-fail-aborted'
    success: [*signedIn, {cookie: "*_BPsession"}]
    session: *session
    drill:
      page: &tokens /api.php?action=query&meta=tokens&type=login&format=json
      request: POST /api.php?format=json
      fields: {action: login, lgtoken: "{json:query.tokens.logintoken}"}

  # The API's action=clientlogin. Other actions have these fields too, but no logintoken.
  - match: POST /
    when: {"form:password": ., "form:username": ., "form:logintoken": .}
    user: form:username
    names: *names
    secret: form:password
    pending:
      header: *json
      body: ['"clientlogin":{"status":"UI"']
    success: *signedIn
    session: *session
    drill:
      page: *tokens
      request: POST /api.php?format=json
      fields: {action: clientlogin, loginreturnurl: "http://localhost/", logintoken: "{json:query.tokens.logintoken}"}

  # A one-time code or a scratch code, on the page or through clientlogin.
  - match: POST /
    when: {"form:OATHToken": .}
    page: *page
    guard: codes
    user: "session:*_session"
    secret: form:OATHToken
    success: *signedIn
    session: *session
    drill: {skip: it takes a one-time code}

# For breach, if that is set. Every form and API action that sets a password asks for it twice.
new_passwords:
  - match: POST /
    password: form:retype
