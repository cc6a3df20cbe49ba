# Django's admin site, and django.contrib.auth.urls under /accounts/. Each path may
# have a language before it, as under i18n_patterns.
#
# Django strips a name and normalises it with NFKC. Counting folds more than that,
# so no pattern of names is needed, and any user model's names will do.
#
# It has no identify, since no stock page says who is signed in: the admin site greets a
# user by their first name. Django does not verify e-mail addresses either.
#
# Good to know:
# - Put the name that users open in ALLOWED_HOSTS.
# - A change of password counts under its user only for a day after their login. Older sessions
#   share one budget.
# - The login has no drop_cookies, since that would lose what an anonymous session holds, such
#   as a cart. With redirect_authenticated_user and SESSION_SAVE_EVERY_REQUEST it needs
#   drop_cookies: [sessionid], or a signed-in user can pass for a login under any name.
logins:
  - match: [POST /admin/login/, POST /accounts/login/, "POST /{language}/admin/login/", "POST /{language}/accounts/login/"]
    page: own
    user: form:username
    secret: form:password
    # A CSRF refusal. A 400 counts, since it can come after the password's check.
    neutral: {status: [403]}
    success: {status: [302], cookie: sessionid}
    session: sessionid
    drill: {request: [POST /admin/login/, POST /accounts/login/]}

  - match: &changes
      - POST /admin/password_change/
      - POST /accounts/password_change/
      - POST /{language}/admin/password_change/
      - POST /{language}/accounts/password_change/
    page: own
    user: session:sessionid
    secret: form:old_password
    neutral:
      - status: [403]
      - location: "*/login/"
    success: {location: "*/password_change/done/", cookie: sessionid}
    session: sessionid

limits:
  - name: django-password-reset
    match: [POST /accounts/password_reset/, "POST /{language}/accounts/password_reset/"]
    rate: 30/hour

# For breach, if that is set.
new_passwords:
  - match: *changes
    password: form:new_password1
  - match: ["POST /accounts/reset/{user}/{token}/", "POST /{language}/accounts/reset/{user}/{token}/"]
    password: form:new_password1
  - match: [POST /admin/auth/user/add/, "POST /admin/auth/user/{id}/password/"]
    password: form:password1
