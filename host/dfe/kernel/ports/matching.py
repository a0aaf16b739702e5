"""Sorts ports into clocks, resets and streams by their names."""

from collections.abc import Mapping

from dfe.kernel.interface import ResetPort
from dfe.kernel.port import EdgeSensitivity, KernelPort
from dfe.kernel.ports import names
from dfe.kernel.ports.builder import TOP_KEYS, InterfaceBuilder, PortNameStem, StreamBuilder
from dfe.kernel.ports.names import BUNDLES, DATA, DIRECTIONS, MARKERS, Words

Vocabulary = Mapping[str, str]
"""The role that a word, or several joined by underscores, stands for."""

_MARKS = {(marker,) for marker in MARKERS}
_BYTE_ENABLES = {"be", "byte_en", "byte_enable", "byteenable"}
_AVALON_SIDEBANDS = {"empty", "error", "channel"}
_AVALON_PREFIXES = {"asi", "aso", "ast", "avst"}


def match(ports: list[KernelPort], builder: InterfaceBuilder, vocabulary: Vocabulary = names.ROLES) -> None:
    """Adds to `builder` what the names of the ports that it has not claimed make plain."""
    _match_clocks_and_resets(ports, builder)
    for stream in builder.streams:
        if "valid" in stream.roles:
            stream.stem = stem_of(stream.roles["valid"], vocabulary)
    flags = [port for port in builder.unclaimed(ports) if port.width == 1 and not names.is_enable(port)]
    stems = {port: stem for port in flags if (stem := stem_of(port, vocabulary))}
    outer = {stem.before for stem in [*stems.values(), *(stream.stem for stream in builder.streams)] if stem}
    for port, stem in stems.items():
        # In `io_in_bits_valid`, beside `io_in_valid`, the `valid` is a field.
        if not any(word in BUNDLES and stem.before[:n] in outer for n, word in enumerate(stem.before) if n):
            builder.streams.append(StreamBuilder("", port.is_input, roles={"valid": port}, stem=stem))
    for port in builder.unclaimed(ports):
        _match_by_stem(port, builder, vocabulary)
    for stream in builder.streams:
        _match_avalon_sidebands(stream)
        _sort_out_extras(stream, builder)
    _match_by_edges(ports, builder)
    for is_input in (True, False):
        _match_by_direction(ports, builder, is_input, vocabulary)
    order = {port: position for position, port in enumerate(ports)}
    builder.streams.sort(
        key=lambda stream: -1 if stream.is_given else min(order[port] for port in stream.ports)
    )


def name_streams(builder: InterfaceBuilder) -> None:
    """Names each stream after its stem, with its direction if the other side has that stem too."""
    unnamed = [stream for stream in builder.streams if not stream.name]
    stems = {stream: _stem_as_written(stream) for stream in unnamed}
    for stream in unnamed:
        name = stems[stream]
        taken = {*TOP_KEYS, *(other.name for other in builder.streams)}
        if name in taken or list(stems.values()).count(name) > 1:
            name += "_in" if stream.is_input else "_out"
        while name in taken:
            name += "_"
        stream.name = name


def field_names(stream: StreamBuilder) -> list[str]:
    """What follows the stem in each data port, or the whole names if that does not tell them apart."""
    found = []
    for port in stream.data:
        rest = rest_of(port, stream.stem or PortNameStem())
        if rest is None:
            found.append(port.name)
            continue
        # In `in_i` and `in_q`, the `i` is no marker.
        marker = names.words(port.name)[-1:] if len(stream.data) > 1 else ()
        rest = rest or tuple(word for word in marker if word in MARKERS)
        found.append(port.name[-1] if rest in _MARKS else names.as_written(port.name, rest) or "data")
    return found if len(set(found)) == len(found) else [port.name for port in stream.data]


def _match_clocks_and_resets(ports: list[KernelPort], builder: InterfaceBuilder) -> None:
    """Odd names such as `clk_sys` and `hresetn` count only if there is no usual one."""
    for loosely in (False, True):
        if not (loosely and builder.resets):
            resets = [port for port in builder.unclaimed(ports) if names.is_reset(port, loosely=loosely)]
            builder.resets += [ResetPort(port, names.is_active_low(port)) for port in resets]
    for loosely in (False, True):
        if not (loosely and builder.clocks):
            builder.clocks += [
                port for port in builder.unclaimed(ports) if names.is_clock(port, loosely=loosely)
            ]
    builder.clocks += [port for port in builder.unclaimed(ports) if names.is_working_clock(port)]


def _match_by_edges(ports: list[KernelPort], builder: InterfaceBuilder) -> None:
    """As scalars, these would stop the kernel's clock or hold it in reset."""
    triggers = [port for port in builder.unclaimed(ports) if port.is_input and port.width == 1 and port.edges]
    for port in sorted(triggers, key=lambda port: EdgeSensitivity.CLOCK not in port.edges):
        if names.is_clock(port, loosely=True) or (
            port.edges != EdgeSensitivity.FALLING and not builder.clocks
        ):
            builder.clocks.append(port)
        elif names.is_reset(port, loosely=True) or port.edges == EdgeSensitivity.FALLING:
            builder.resets.append(ResetPort(port, names.is_active_low(port)))


def stem_of(port: KernelPort, vocabulary: Vocabulary) -> PortNameStem | None:
    """The stem of a `valid`. Other ports have none."""
    words = names.core(port.name)
    for end in range(len(words), 0, -1):
        for start in range(max(end - 2, 0), end):
            if vocabulary.get("_".join(words[start:end])) == "valid":
                before, after = words[:start], words[end:]
                return PortNameStem(before, after[:-1] if after and after[-1] in DIRECTIONS else after)
    return None


def _stem_as_written(stream: StreamBuilder) -> str:
    side = "in" if stream.is_input else "out"
    if not stream.stem or not stream.stem.words:
        return side
    if (stem := "".join(stream.stem.words)).isdigit():
        return side + stem
    parts = (stream.stem.before, stream.stem.after)
    return "_".join(names.as_written(stream.roles["valid"].name, part) for part in parts if part)


def rest_of(port: KernelPort, stem: PortNameStem) -> Words | None:
    """What a port's name has beside the stem, if it has the stem."""
    whole = names.words(port.name)
    for words in (names.core(port.name), whole[1:] if whole[:1] in _MARKS else whole, whole):
        if words[: len(stem.before)] != stem.before:
            continue
        rest = words[len(stem.before) :]
        if rest and rest[-1] in DIRECTIONS - MARKERS and rest[-1:] != stem.after[-1:]:
            rest = rest[:-1]
        if stem.after:
            if rest[-len(stem.after) :] != stem.after:
                continue
            rest = rest[: -len(stem.after)]
        return rest[1:] if rest and rest[0] in BUNDLES else rest
    return None


def _match_by_stem(port: KernelPort, builder: InterfaceBuilder, vocabulary: Vocabulary) -> None:
    """Offers the port to the streams with the longest stem that it has."""
    offers = [
        (len(stream.stem.words), stream, rest)
        for stream in builder.streams
        if stream.stem and (rest := rest_of(port, stream.stem)) is not None
    ]
    longest = max((length for length, _, _ in offers), default=0)
    for length, stream, rest in offers:
        may_be_data = length > 0 or "_".join(rest) in DATA
        if length == longest and _offer(port, rest, stream, builder, vocabulary, may_be_data=may_be_data):
            return


def _offer(
    port: KernelPort,
    rest: Words,
    stream: StreamBuilder,
    builder: InterfaceBuilder,
    vocabulary: Vocabulary,
    *,
    may_be_data: bool,
) -> bool:
    role = vocabulary.get("_".join(rest), "data")
    # A stream has its valid from the start, so another, as in `io_in_bits_valid`, is a field.
    if role == "valid" or (role in ("last", "first") and port.width > 1):
        role = "data"
    if not stream.faces(port, role) or role in stream.roles:
        return False
    if role == "sideband":
        builder.sidebands.append(port)
    elif role != "data":
        stream.roles[role] = port
    elif may_be_data and not stream.is_given and not names.is_enable(port):
        stream.data.append(port)
    else:
        return False
    return True


def _match_avalon_sidebands(stream: StreamBuilder) -> None:
    if not stream.stem or stream.is_given:
        return
    if {"first", "last"} <= stream.roles.keys() or _AVALON_PREFIXES.intersection(stream.stem.before[:1]):
        for port in list(stream.data):
            role = "_".join(rest_of(port, stream.stem) or ())
            if role in _AVALON_SIDEBANDS and role not in stream.roles:
                stream.roles[role] = port
                stream.data.remove(port)


def _sort_out_extras(stream: StreamBuilder, builder: InterfaceBuilder) -> None:
    """Beside a port that is named data, a byte enable is a `keep`, and a FIFO's state is a result."""
    rests = {port: "_".join(rest_of(port, stream.stem) or ()) for port in stream.data if stream.stem}
    if stream.is_given or len(data := [port for port in rests if rests[port] in DATA]) != 1:
        return
    # Alone, an `empty` counts a beat's unused bytes.
    has_fifo = any(rest.endswith(("full", "_empty")) and rest in names.FIFO_STATES for rest in rests.values())
    states = names.FIFO_STATES if has_fifo else names.FIFO_STATES - {"empty"}
    for port, rest in rests.items():
        if rest in _BYTE_ENABLES and 8 * port.width == data[0].width and "keep" not in stream.roles:
            stream.roles["keep"] = port
            stream.data.remove(port)
        elif rest in states and not port.is_input:
            builder.scalars.append(port)
            stream.data.remove(port)


def _match_by_direction(
    ports: list[KernelPort], builder: InterfaceBuilder, is_input: bool, vocabulary: Vocabulary
) -> None:
    """Completes a stream whose stem says no more than its direction, as with `in_valid` and `data_in`."""
    streams = [stream for stream in builder.facing(is_input) if stream.stem]
    plain = [stream for stream in streams if stream.stem and set(stream.stem.words) <= DIRECTIONS | DATA]
    if len(plain) != 1 or not (stem := plain[0].stem):
        return
    stream = plain[0]
    had_data = bool(stream.data)
    for port in builder.unclaimed(ports):
        rest = names.undirected(names.words(port.name))
        _offer(port, rest, stream, builder, vocabulary, may_be_data=not had_data and "_".join(rest) in DATA)
    if stream.data or (stem.words and len(streams) > 1 and "ready" not in stream.roles):
        return
    others = [port for port in builder.unclaimed(ports) if stream.faces(port) and not names.is_enable(port)]
    others = [port for port in others if not names.is_status(port)] or others
    marks = DIRECTIONS.intersection(names.words(stream.roles["valid"].name))
    marked = [port for port in others if marks.intersection(names.words(port.name))]
    if all(port.width == 1 for port in marked) and any(port.width > 1 for port in others):
        marked = []  # An adder's `carry_out` does not make its `sum` a scalar.
    if len(streams) == 1 or "ready" in stream.roles:
        stream.data = marked or ([] if stem.words else others)
