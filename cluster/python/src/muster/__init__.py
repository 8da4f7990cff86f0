"""Runs Python functions on a Muster cluster."""

from muster import _joblib_hook
from muster._outcomes import RemoteError

__all__ = ["RemoteError"]

_joblib_hook.install()
