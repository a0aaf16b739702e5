"""Finds the policy that a user means."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from dfe.errors import InputError, unknown_name
from dfe.schedule import POLICIES, Policy


def find_policy(policy: str | Policy | type[Policy]) -> Policy:
    """The policy for jobs that a name, an import path such as `module:Class`, a class or an object means."""
    found: Policy = load_policy(policy, POLICIES, "policy")
    return found


def load_policy(policy: object, built_in: Mapping[str, object], kind: str) -> Any:
    """As `find_policy`, with the names of `built_in`."""
    found: Any = policy
    if isinstance(policy, str) and not is_import_path(policy):
        if policy not in built_in:
            raise InputError(f"{unknown_name(kind, policy, built_in)}, or give your own as module:Class")
        found = built_in[policy]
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
    _check_order_is_used(found)
    return found


def _check_order_is_used(policy: Policy) -> None:
    """An `order` that nothing calls would leave a researcher measuring the built-in policy."""
    own = type(policy)
    for base in POLICIES.values() if hasattr(own, "order") else ():
        if issubclass(own, base) and own.decide is base.decide and not hasattr(base, "order"):
            raise InputError(
                f"{own.__name__} has a method order, which {base.__name__} never calls. "
                "Extend EarliestDeadlinePolicy, FifoPolicy or BackfillPolicy, or override decide"
            )


def is_import_path(name: str) -> bool:
    """Whether a policy's name is one that Python is to import."""
    return not name.replace("-", "_").isidentifier()


def may_promise(policy: Policy) -> bool:
    """Whether a policy may give verdicts. Of the built-in ones only `goal` does."""
    return type(policy) is POLICIES["goal"] or type(policy) not in POLICIES.values()
