# Gitea's web login.
guards:
  login:
    ignore_case: true
logins:
  - match: POST /user/login
    user: form:user_name
    secret: form:password
    # Gitea answers "logged in" to anyone who has a session or a remember-me
    # cookie, whatever name and password they post.
    drop_cookies: [i_like_gitea, gitea_incredible]
    # The * allows for a Gitea whose ROOT_URL has a path.
    pending: {location: ["*/user/two_factor", "*/user/webauthn"]}
    success: {status: [303, 204], cookie: i_like_gitea}
