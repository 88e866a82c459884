"""Generated matching jobs of everyday kinds, with known truth.

A domain makes entities, their look-alikes and their true variants. Sources write them down, each in its own
way. Every row keeps the fields that tie it to its entity and tell it from a look-alike, so that a label is
what a careful reader would say from the table.
"""

from bench.training.everyday.jobs import DOMAINS, Job, everyday_job

__all__ = ["DOMAINS", "Job", "everyday_job"]
