"""Redirects to addresses that hold a URL."""

from wsgiref.types import WSGIEnvironment

from flask import Response
from werkzeug.datastructures import Headers


class Redirect(Response):
    """werkzeug would quote the Location anew, which would make the archived URL in it another one."""

    def __init__(self, location: str, status: int = 302) -> None:
        super().__init__(status=status)
        self._target = location

    def get_wsgi_headers(self, environ: WSGIEnvironment) -> Headers:
        headers = super().get_wsgi_headers(environ)
        headers["Location"] = self._target
        return headers
