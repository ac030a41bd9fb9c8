"""Browsing the archive, under /web/."""

from crawler.web.replay.routes import replay_blueprint

__all__ = ["replay_blueprint"]
