"""Runs Python functions on a Muster cluster."""

from muster import _joblib_hook
from muster._bridge import ClusterError
from muster._executor import Executor
from muster._futures import Workflow
from muster._options import Options
from muster._outcomes import RemoteError
from muster._work import JobError

__all__ = ["ClusterError", "Executor", "JobError", "Options", "RemoteError", "Workflow"]

_joblib_hook.install()
