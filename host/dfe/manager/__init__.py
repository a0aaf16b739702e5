"""The manager: one event loop that cuts jobs into chunks and runs them on the boards that a policy grants."""

from dfe.manager.job import Job
from dfe.manager.manager import Manager
from dfe.manager.timeline import plot

__all__ = ["Job", "Manager", "plot"]
