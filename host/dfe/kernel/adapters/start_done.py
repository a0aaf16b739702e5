"""Cores that take their arguments on a pulse of `start`, and raise `done` when their results stand."""

from collections.abc import Collection, Mapping

from dfe.errors import KernelError, unknown_name
from dfe.kernel.adapters import calls
from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.interface import MAX_LATENCY_CYCLES, KernelPort
from dfe.kernel.ports import names
from dfe.resources import HDL

_STARTS = (("start",), ("go", "begin"), ("init",), ("stb", "strobe"))
_DONES = ("done", "finish", "finished", "complete", "completed")
_VALIDS = ("valid", "vld")
_FREE = ("ready", "rdy", "idle")


def is_setting(key: str, value: object) -> bool:
    """Whether an entry of `ports=` is about calls. A stream may have the same name."""
    return key in ("start", "done", "done_latency") and not isinstance(value, Mapping)


def adapt(wrapper: KernelWrapper, named: dict[str, object]) -> None:
    """`named` has the settings in `ports=`."""
    roles, free = wrapper.roles(), wrapper.unsettled()
    has_input = any(stream.is_given or stream.data for stream in roles.facing(True))
    if not named and (has_input or any(port.name.startswith("ap_") for port in free)):
        return
    start = _given(wrapper, named, "start") or next(
        filter(None, (_one(free, w, True) for w in _STARTS)), None
    )
    busy, is_free = _one(free, ["busy"], False), _one(free, _FREE, False)
    stated = _given(wrapper, named, "done") or _one(free, _DONES, False)
    streams = [stream for stream in roles.facing(False) if stream.data]
    # With no other sign of the end, a lone valid is that. Beside `done`, a bare `valid` is a flag.
    marks = [stream.roles["valid"] for stream in streams if not stream.is_given and len(stream.roles) == 1]
    valid = marks[0] if len(marks) == len(streams) == 1 else None if streams else _one(free, _VALIDS, False)
    if valid and (not stated or valid == stated or names.words(valid.name) in [("valid",)]):
        streams = []
    done = stated or (None if streams else valid) or is_free or busy
    if not (start and done) or (not named and _one(free, ["ack"], False)):
        if named:
            raise KernelError("ports: cannot tell both the start and the done of a call. Name both")
        return
    taken = {start, done, busy, is_free, *(port for stream in streams for port in stream.ports)}
    others = [port for port in free if port not in taken and not names.is_enable(port)]
    arguments = [port for port in others if port.is_input and port.width > 1]
    results = [] if streams else [port for port in others if not port.is_input]
    if not arguments and (streams or (done == valid and not named)):
        return  # A source runs for as long as the caller says.

    if arguments and not named and _one(others, ["load", "ld"], True):
        return  # Whether that comes before the start, or with it, is not known.

    wrapper.arguments += [port.name for port in (start, *arguments)]
    gate = busy or (is_free if is_free != done else None)
    is_late = bool(gate and wrapper.logic.is_combinational(start, gate))
    pulse, request, returns = wrapper.hide(start), wrapper.signal("request"), wrapper.signal("returns")
    wrapper.instance(
        HDL / "adapters/dfe_call_sequencer.sv",
        {"REGISTER_FREE": int(is_late), "LATENCY": _latency(named)},
        request=request,
        is_free="!" * (gate == busy) + wrapper.wire(gate) if gate else "1'b1",
        done="!" * (done == busy) + wrapper.wire(done),
        start=pulse,
        returns=returns,
    )
    flags = [port for port in others if port.width == 1 and (port.is_input or not arguments)]
    wrapper.settle_as_scalars(dict.fromkeys([*filter(None, (done, busy, is_free)), *flags]))
    end = f"{done.name} {'falls' if done == busy else 'rises'}"
    if not named:
        wrapper.notes.append(
            f"each call is taken to begin with a pulse of {start.name}, and to end when {end}"
        )
    checked = [] if "done_latency" in named else _stored(wrapper, [start, *arguments], results)
    if checked:
        _check_on_time(wrapper, checked, end, pulse, returns)
    if not arguments:
        ends = _after_check(wrapper, results, returns) if checked else returns
        wrapper.assign(request, calls.call_once(wrapper, pulse, ends))
        return
    last = wrapper.signal("ends_frame")
    offered = calls.take_arguments(wrapper, arguments, returns, last)
    wrapper.assign(request, offered)
    calls.give_results(wrapper, results, returns, last)
    cure = "If other ports begin and end a call, name them as start and done in ports="
    wrapper.fault(offered, f"did not finish a call, which ends when {end}. {cure}", is_at_rest=True)
    if done == valid and results and "done" not in named:
        _check_one_result(wrapper, start, done, results, pulse, returns)


def _latency(named: dict[str, object]) -> int:
    cycles = named.get("done_latency", 0)
    if type(cycles) is not int or not 0 <= cycles <= MAX_LATENCY_CYCLES:
        raise KernelError(f"ports: done_latency must be 0 to {MAX_LATENCY_CYCLES} cycles, not {cycles!r:.40}")
    return cycles


def _stored(wrapper: KernelWrapper, inputs: list[KernelPort], results: list[KernelPort]) -> list[KernelPort]:
    """The results that do not change with the next call's inputs. Flags count only if there are no others."""
    stored = [p for p in results if not any(wrapper.logic.is_combinational(one, p) for one in inputs)]
    return [port for port in stored if port.width > 1] or stored


def _check_on_time(
    wrapper: KernelWrapper, results: list[KernelPort], end: str, pulse: str, returns: str
) -> None:
    found = [wrapper.signal("is_late") for _ in results]
    for port, flag in zip(results, found, strict=True):
        wrapper.instance(
            HDL / "adapters/dfe_late_result_detector.sv",
            {"WIDTH": port.width},
            start=pulse,
            returns=returns,
            data=wrapper.wire(port),
            found=flag,
        )
    problem = (
        f"changed a result only in the cycle after {end}. If its results come that late, "
        "set done_latency to 1 in ports=. If they do not, set it to 0"
    )
    wrapper.fault(" || ".join(found), problem, is_at_rest=False)


def _after_check(wrapper: KernelWrapper, results: list[KernelPort], returns: str) -> str:
    """Delays the end of a single call until a late result would be found, and holds its results meanwhile."""
    inner, outer = wrapper.intercept(results)
    calls.held(wrapper, outer, inner, sum(port.width for port in results), returns, "1'b0")
    return wrapper.latch("is_checked", wrapper.latch("is_checking", returns))


def _check_one_result(
    wrapper: KernelWrapper,
    start: KernelPort,
    valid: KernelPort,
    results: list[KernelPort],
    pulse: str,
    returns: str,
) -> None:
    found = wrapper.signal("has_more")
    wrapper.instance(
        HDL / "adapters/dfe_burst_detector.sv",
        {"WIDTH": sum(port.width for port in results)},
        start=pulse,
        returns=returns,
        valid=wrapper.wire(valid),
        data=wrapper.joined(results),
        found=found,
    )
    problem = (
        f"gave more than one result on {valid.name} after a pulse of {start.name}. To take them all, "
        f"list that output as a stream in ports=. If only the first counts, name {valid.name} there as done"
    )
    wrapper.fault(found, problem, is_at_rest=False)


def _one(ports: list[KernelPort], words: Collection[str], is_input: bool) -> KernelPort | None:
    """The one-bit port whose name ends in one of these words, if there is just one."""
    flags = (port for port in ports if port.width == 1 and port.is_input == is_input)
    found = [port for port in flags if names.last_word(port) in words]
    return found[0] if len(found) == 1 else None


def _given(wrapper: KernelWrapper, named: dict[str, object], key: str) -> KernelPort | None:
    if key not in named:
        return None
    flags = {p.name: p for p in wrapper.unsettled() if p.width == 1 and p.is_input == (key == "start")}
    if (name := str(named[key])) not in flags:
        kind = f"one-bit {'input' if key == 'start' else 'output'}"
        raise KernelError(f"ports: {key}: {unknown_name(kind, name, flags)}")
    return flags[name]
