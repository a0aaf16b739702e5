"""Finds the policy that a user means."""

import pkgutil

from dfe.errors import InputError, unknown_name
from dfe.schedule import POLICIES, Policy


def find_policy(policy: str | Policy | type[Policy]) -> Policy:
    """The policy for a name, an import path such as `module:Class`, a class or an object."""
    found = policy
    if isinstance(policy, str) and policy.isidentifier():
        if policy not in POLICIES:
            raise InputError(f"{unknown_name('policy', policy, POLICIES)}, or give your own as module:Class")
        found = POLICIES[policy]
    try:
        if isinstance(found, str):
            found = pkgutil.resolve_name(found)
        if isinstance(found, type):
            found = found()
    except Exception as error:
        raise InputError(
            f"cannot load the policy {policy!r}: {error}. Give module:Class, for a class without arguments"
        ) from error
    if isinstance(found, str) or not callable(getattr(found, "decide", None)):
        raise InputError(f"{policy!r} is not a policy: it needs a method decide(snapshot, state)")
    return found


def may_promise(policy: Policy) -> bool:
    """Whether a policy may give verdicts. Of the built-in ones only `goal` does."""
    return type(policy) is POLICIES["goal"] or type(policy) not in POLICIES.values()
