"""Handshakes under other names, such as `stb` and `ack`, where those leave one reading."""

from dataclasses import replace

from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.ports import names, portmap
from dfe.kernel.ports.builder import InterfaceBuilder
from dfe.kernel.ports.matching import Vocabulary
from dfe.kernel.ports.recognise import read_roles
from dfe.kernel.ports.validate import problems

_SPELLINGS = (
    ("stb strobe", "ack"),
    ("val", ""),
    ("v", "r ready_and ready_param yumi"),
    ("", "ready_and ready_param yumi"),
    ("dv dval", ""),
    ("wr_en wren wr we write push put", ""),
    ("en wr_en vl", ""),
)
"""Other words for `valid`, each with those for `ready` that go with them."""
_PLAIN_READIES = ("ready_and", "ready_param", "yumi")
"""Those that are a ready beside the usual words for `valid` too."""
_HEADERS = ("hdr", "header")
_ADDRESSES = {"addr", "adr", "address"}


def name_headers(wrapper: KernelWrapper) -> None:
    """The fields of `s_eth_hdr_valid` are the ports that start with `s_eth`, and are in no other stream."""
    roles = wrapper.roles()
    for stream in roles.streams:
        stem = stream.stem.words if stream.stem else ()
        if not stream.data and len(stem) > 1 and stem[-1] in _HEADERS:
            loose = (port for port in roles.unclaimed(wrapper.ports) if stream.faces(port))
            if data := [port for port in loose if names.core(port.name)[: len(stem) - 1] == stem[:-1]]:
                wrapper.given[stream.name] = portmap.stream_entry(replace(stream, data=data))


def name_unmarked_data(wrapper: KernelWrapper) -> None:
    """The one `in_valid` or `output_valid`, whose stem no data has, marks the wide ports of its direction."""
    roles = wrapper.roles()
    words = {word for port in roles.unclaimed(wrapper.ports) for word in names.words(port.name)}
    if words & {*_ADDRESSES, *names.LIKELY_ROLES}:
        return  # One of the ports that are left may be part of a handshake.
    for stream in roles.streams:
        if stream.data or not stream.stem or names.undirected(stream.stem.words) or stream.is_given:
            continue
        data = [port for port in roles.unclaimed(wrapper.ports) if stream.faces(port) and port.width > 1]
        if data and len(roles.facing(stream.is_input)) == 1:
            wrapper.given[stream.name] = portmap.stream_entry(replace(stream, data=data))
            listed = [port.name for port in data]
            wrapper.arguments += listed if stream.is_input and len(data) > 1 else []
            wrapper.notes.append(f"{stream.roles['valid'].name} is taken to mark {', '.join(listed)}")


def name_enable_and_ready(wrapper: KernelWrapper) -> None:
    """As in Amaranth's FIFOs: `w_rdy` and `r_rdy` say that a beat may move, and `w_en` and `r_en` move it."""
    free = {names.words(port.name): port for port in wrapper.unsettled()}
    found = []
    for words, data in free.items():
        enable, ready = (free.get((*words[:-1], word)) for word in ("en", "rdy"))
        if not (words[:-1] and words[-1] == "data" and enable and ready):
            continue
        if enable.is_input and not ready.is_input and enable.width == ready.width == 1:
            found.append((names.as_written(data.name, words[:-1]), data, enable, ready))
    has_other = any(
        names.ROLES.get(word) == "valid" or word in _ADDRESSES for words in free for word in words
    )
    # An output that is loaded only by its enable shows each beat a cycle after that.
    is_late = any(not data.is_input and wrapper.logic.is_set_only_with(en, data) for _, data, en, _ in found)
    if {data.is_input for _, data, _, _ in found} != {True, False} or has_other or is_late:
        return
    read = []
    for stem, data, enable, ready in found:
        roles = dict(
            zip(("valid", "ready"), (enable, ready) if data.is_input else (ready, enable), strict=True)
        )
        wrapper.given[stem] = {"data": data.name} | {role: port.name for role, port in roles.items()}
        read += [f"{port.name} as {role}" for role, port in roles.items()]
        if not wrapper.logic.is_combinational(enable, ready):
            inner, outer = wrapper.intercept([enable])
            wrapper.assign(inner, f"{outer} && {wrapper.wire(ready)}")
    wrapper.notes.append(f"by their names, these are read as handshakes: {', '.join(read)}")


def name_handshakes(wrapper: KernelWrapper) -> None:
    """Tries each other spelling, if the usual one finds no stream or is in doubt."""
    usual = wrapper.roles()
    loose = ("_".join(names.undirected(names.words(port.name))) for port in usual.unclaimed(wrapper.ports))
    has_other_ready = any(name.endswith(_PLAIN_READIES) for name in loose)
    if usual.streams and not has_other_ready and not any(problems(wrapper.ports, usual)):
        return
    for valids, readies in _SPELLINGS:
        words = dict.fromkeys(valids.split(), "valid") | dict.fromkeys(readies.split(), "ready")
        roles = read_roles(wrapper.ports, wrapper.given, names.ROLES | words)
        if _is_certain(wrapper, roles, words):
            _accept(wrapper, roles, words)
            return


def _is_certain(wrapper: KernelWrapper, roles: InterfaceBuilder, words: Vocabulary) -> bool:
    """Whether there is a stream each way, and no port is left that may be part of a handshake."""
    doubtful = {*names.LIKELY_ROLES, *words} - {"valid"}
    flags = [port for port in roles.unclaimed(wrapper.ports) if port.width == 1]
    if any(names.ROLES.get(word) == "ready" for port in flags for word in names.words(port.name)):
        return False
    if any(names.last_word(port) in doubtful and not names.is_enable(port) for port in flags):
        return False
    has_address = any(_ADDRESSES & {*names.words(port.name)} for port in wrapper.ports)
    is_whole = roles.facing(True) and roles.facing(False) and not any(problems(wrapper.ports, roles))
    return bool(is_whole) and not has_address


def _accept(wrapper: KernelWrapper, roles: InterfaceBuilder, words: Vocabulary) -> None:
    read = []
    for stream in (stream for stream in roles.streams if not stream.is_given):
        read += [f"{p.name} as {role}" for role, p in stream.roles.items() if names.last_word(p) in words]
        if (ready := stream.roles.get("ready")) and ready.is_input and names.last_word(ready) == "yumi":
            # It says that a beat is taken, so it may be high only with `valid`.
            inner, outer = wrapper.intercept([ready])
            wrapper.assign(inner, f"{outer} && {wrapper.wire(stream.roles['valid'])}")
        wrapper.given[stream.name] = portmap.stream_entry(stream)
    wrapper.notes.append(f"by their names, these are read as handshakes: {', '.join(read)}")
