"""Runs Python functions on a Muster cluster."""

from muster._outcomes import RemoteError

__all__ = ["RemoteError"]
