"""Xilinx's LocalLink, which is a stream whose signals are all active low."""

from dfe.kernel.adapters.wrapper import KernelWrapper
from dfe.kernel.ports import names


def name_streams(wrapper: KernelWrapper) -> None:
    """`src_rdy_n` is the valid, `dst_rdy_n` the ready, and `sof_n` and `eof_n` mark a frame."""
    free = wrapper.unsettled()
    for valid in free:
        if not (spelled := "_".join(names.undirected(names.words(valid.name)))).endswith("src_rdy_n"):
            continue
        entry: dict[str, object] = {"valid": f"!{valid.name}"}
        for role, word in {"data": "data", "ready": "dst_rdy_n", "first": "sof_n", "last": "eof_n"}.items():
            wanted = tuple(spelled.replace("src_rdy_n", word).split("_"))
            for port in free:
                is_facing = port.is_input == (valid.is_input != (role == "ready"))
                if is_facing and names.undirected(names.words(port.name)) == wanted:
                    entry[role] = "!" * (role != "data") + port.name
        has_remainder = any("rem" in names.words(port.name) for port in free)
        if entry.keys() >= {"data", "ready"} and not has_remainder:
            name = spelled.removesuffix("src_rdy_n") + ("in" if valid.is_input else "out")
            wrapper.given.setdefault(name, entry)
