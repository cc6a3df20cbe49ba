"""Django's login view with a second factor, guarded through slowdoor's decision API.

Members of the group "second factor" are mailed a code after their password.

In urls.py:              path("accounts/login/", GuardedLoginView.as_view())
In slowdoor's settings:  guards: {otp: {preset: code}}
"""
import json
import logging
import os
import secrets
import time
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from django.contrib.auth import get_user_model, login
from django.contrib.auth.views import LoginView
from django.http import HttpResponse, HttpResponseRedirect, JsonResponse
from django.template import RequestContext, Template
from django.utils.crypto import constant_time_compare, salted_hmac

API = os.environ.get("SLOWDOOR_URL", "http://127.0.0.1:8081") + "/api/v0/"
HEADERS = {"Authorization": "Bearer " + os.environ["SLOWDOOR_API_TOKEN"]}
COOKIE = "slowdoor_device"

CODE_PAGE = """<form method="post">{% csrf_token %}
<label>The code from your mail <input name="code" autocomplete="one-time-code"></label> <button>Log in</button></form>"""

# This solves a proof of work, and leaves the pass in a cookie for the next login. It needs
# HTTPS or localhost. With a CAPTCHA as the challenge, show its widget here instead.
CHALLENGE_PAGE = """<p>Checking your browser. Then please log in again.</p><script type="module">
for (let n = 0; ; n++) {
  const pass = "{{ id|escapejs }}." + n;
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(pass));
  if (Math.clz32(new DataView(hash).getUint32(0)) >= {{ difficulty|default:0 }}) {
    document.cookie = "slowdoor_pass=" + pass + "; Path=/; Max-Age=600; SameSite=Strict";
    location.replace(location.pathname + location.search);
    break;
  }
}
</script>"""


def call(route, **body):
    """Return slowdoor's answer, or an empty one if it gave none."""
    try:
        try:
            # It may wait 5 seconds for attempts in flight.
            response = urlopen(Request(API + route, json.dumps(body).encode(), HEADERS), timeout=7)
        except HTTPError as error:
            if error.code != 429:
                raise
            response = error
        with response:
            return json.load(response)
    except (OSError, ValueError) as error:
        logging.error("slowdoor gave no answer: %s", error)
        return {}


def client_of(request):
    """Return what slowdoor needs to know of a request."""
    return {
        "device": request.COOKIES.get(COOKIE, ""),
        "peer": request.META["REMOTE_ADDR"],
        "forwarded": request.headers.get("X-Forwarded-For", ""),
    }


def page(request, template, values=None, status=200):
    return HttpResponse(Template(template).render(RequestContext(request, values)), status=status)


def refuse(request, decision):
    if not decision:
        # Letting the login through instead would mean unlimited guessing meanwhile.
        return HttpResponse("Logins are unavailable. Please try again later.", status=503)
    challenge = decision.get("challenge")
    if not challenge:
        response = HttpResponse("Too many attempts. Please try again later.", status=429)
    elif "text/html" in request.headers.get("Accept", ""):
        response = page(request, CHALLENGE_PAGE, challenge, status=429)
    else:
        # A program solves it, and logs in again with the pass in X-Slowdoor-Pass.
        response = JsonResponse({"challenge": challenge}, status=429)
    response["Retry-After"] = decision["retry_after"]
    return response


def with_device(request, response, result):
    if "device" in result:
        response.set_cookie(
            COOKIE, result["device"], max_age=180 * 24 * 3600,
            httponly=True, samesite="Lax", secure=request.is_secure(),
        )
    return response


def digest(secret):
    return salted_hmac("slowdoor", secret).hexdigest()


class GuardedLoginView(LoginView):
    outcome = "failure"  # unless the form says otherwise, so an exception costs a guess

    def post(self, request, *args, **kwargs):
        if "code" in request.POST:
            return self.check_code(request)
        decision = call(
            "attempts", **client_of(request),
            user=request.POST.get("username", ""),
            secret=digest(request.POST.get("password", "")),
            step_up=True,  # this view passes a challenge on
            challenge_pass=request.headers.get("X-Slowdoor-Pass") or request.COOKIES.get("slowdoor_pass", ""),
        )
        if not decision.get("allowed"):
            return refuse(request, decision)
        try:
            response = super().post(request, *args, **kwargs)
        finally:
            # If the report is lost, the attempt lapses and counts against the user.
            result = call("attempts/" + decision["attempt"], outcome=self.outcome)
        return with_device(request, response, result)

    def form_valid(self, form):
        user = form.get_user()
        if not user.groups.filter(name="second factor").exists():
            self.outcome = "success"
            return super().form_valid(form)

        self.outcome = "pending"  # the device earns nothing until the code is right too
        code = f"{secrets.randbelow(10**8):08}"
        self.request.session.cycle_key()
        self.request.session["waiting"] = {
            "user": user.get_username(), "backend": user.backend, "code": digest(code),
            "until": time.time() + 600, "next": self.get_success_url(),
        }
        user.email_user("Your code", code)
        return page(self.request, CODE_PAGE)

    def check_code(self, request):
        waiting = request.session.get("waiting")
        if not waiting or waiting["until"] < time.time():
            return HttpResponseRedirect(request.get_full_path())
        decision = call("attempts", **client_of(request), guard="otp", user=waiting["user"])
        if not decision.get("allowed"):
            return refuse(request, decision)

        right = constant_time_compare(digest(request.POST["code"]), waiting["code"])
        result = call("attempts/" + decision["attempt"], outcome="success" if right else "failure")
        if right or result.get("locked"):
            del request.session["waiting"]
        if not right:
            return page(request, CODE_PAGE, status=401)
        login(request, get_user_model().objects.get_by_natural_key(waiting["user"]), waiting["backend"])
        trust = call("trust", **client_of(request), user=waiting["user"])
        return with_device(request, HttpResponseRedirect(waiting["next"]), trust)
