from django.contrib import admin
from django.contrib.auth.signals import user_login_failed
from django.dispatch import receiver
from django.http import HttpResponse
from django.urls import include, path

from guarded_login import GuardedLoginView

failed_logins = []


@receiver(user_login_failed)
def note_failure(credentials, **_):
    failed_logins.append(credentials["username"])


urlpatterns = [
    path("admin/", admin.site.urls),
    path("de/accounts/", include("django.contrib.auth.urls")),  # as under i18n_patterns
    path("accounts/", include("django.contrib.auth.urls")),
    path("example/login/", GuardedLoginView.as_view()),
    path("failed-logins", lambda request: HttpResponse(repr(failed_logins))),
]
