from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.contrib.auth.signals import user_login_failed
from django.core import mail
from django.dispatch import receiver
from django.http import HttpResponse
from django.urls import include, path

from guarded_login import GuardedLoginView

failed_logins = []


@receiver(user_login_failed)
def note_failure(credentials, **_):
    failed_logins.append(credentials["username"])


def add_odo(request):
    user = User.objects.create_user("odo", "odo@example.com", "open-sesame")
    user.groups.add(Group.objects.create(name="second factor"))
    return HttpResponse()


urlpatterns = [
    path("admin/", admin.site.urls),
    path("de/accounts/", include("django.contrib.auth.urls")),  # as under i18n_patterns
    path("accounts/", include("django.contrib.auth.urls")),
    path("example/login/", GuardedLoginView.as_view()),
    path("example/add-odo", add_odo),
    path("example/last-mail", lambda request: HttpResponse(mail.outbox[-1].body)),
    path("failed-logins", lambda request: HttpResponse(repr(failed_logins))),
]
