"""The seal: a kernel as JSON, for another process or machine. Reading one parses no Verilog."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from dfe.digests import cached_folder
from dfe.errors import KernelError
from dfe.kernel.interface import (
    MAX_LATENCY_CYCLES,
    MAX_SCALAR_WORDS,
    MAX_STREAM_BITS,
    MAX_STREAMS,
    KernelInterface,
)
from dfe.kernel.ports.error_flags import counted_apart
from dfe.kernel.ports.validate import are_sidebands_within_limits
from dfe.kernel.spec import KernelCode, KernelSpec, MarkedVerilog
from dfe.kernel.verilog.screening import screen_upload
from dfe_emu.sandbox import Sandbox

_SHARED = (
    "name",
    "top",
    "library_name",
    "parameters",
    "parameter_values",
    "interface",
    "no_stream_hint",
    "notes",
    "sof",
)
"""The fields that a seal and a `KernelSpec` have alike."""
_OPTIONAL = ("no_stream_hint", "notes")


class _SealDocument(BaseModel):
    """The JSON of a seal. Its two texts are marked."""

    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")

    version: Literal[1]
    name: str = Field(max_length=1024)
    top: str
    library_name: str | None
    parameters: dict[str, str]
    parameter_values: dict[str, int | str | float]
    global_names: list[str]
    interface: KernelInterface
    no_stream_hint: str = Field("", max_length=1 << 16)
    notes: tuple[Annotated[str, Field(max_length=1 << 14)], ...] = Field((), max_length=1024)
    sof: bool
    simulated: str
    synthesized: str | None
    """None if the source cannot be read as a synthesis tool would."""
    memories: dict[Annotated[str, Field(pattern=r"^[0-9a-f]{64}\.mem$")], bytes] = Field(max_length=256)

    @field_validator("interface")
    @classmethod
    def _is_within_limits(cls, given: KernelInterface) -> KernelInterface:
        sides = [[scalar.port for scalar in given.wired_scalars], given.polled]
        ports = [*sides[0], *sides[1], *(field.port for stream in given.streams for field in stream.fields)]
        if not (
            (given.streams or given.bus or (given.clocks and given.results))
            and (not given.bus or given.bus.is_valid)
            and not (given.memory and given.memory.problem)
            and max(len(given.inputs), len(given.outputs)) <= MAX_STREAMS
            and all(port.width > 0 for port in ports)
            and all(0 < stream.width <= MAX_STREAM_BITS for stream in given.streams)
            and all(are_sidebands_within_limits(stream.sidebands.values()) for stream in given.streams)
            and all(0 <= (stream.latency or 0) <= MAX_LATENCY_CYCLES for stream in given.streams)
            and all(sum(port.words for port in side) <= MAX_SCALAR_WORDS for side in sides)
            and given.error_counters in ((), counted_apart(given))
        ):
            raise ValueError("its ports are beyond the shell's limits")
        return given


@dataclass(frozen=True, eq=False)
class SealedCode(KernelCode):
    """The code of a kernel that came as a seal."""

    is_sealed = True

    seal: bytes
    document: _SealDocument
    memories: Mapping[str, Path]
    sandbox: Sandbox | None

    def marked(self, *, is_for_synthesis: bool) -> MarkedVerilog:
        document = self.document
        text = document.synthesized if is_for_synthesis else document.simulated
        if text is None:
            raise KernelError(
                f"{document.name} cannot be read for synthesis. `dfe build` on its source says why"
            )
        marked = MarkedVerilog(text, self.memories)
        if self.sandbox:
            # A stranger's seal may never have been through the front end, and so through its limits.
            screen_upload(marked.spelled(), document.top, document.parameters, self.sandbox)
        return marked

    def digest(self, *, is_for_synthesis: bool) -> str:
        return hashlib.sha256(self.seal).hexdigest()


def write_seal(spec: KernelSpec) -> bytes:
    """A kernel's seal. One that came as a seal gives the same bytes again."""
    if isinstance(spec.code, SealedCode):
        return spec.code.seal
    simulated = spec.code.marked(is_for_synthesis=False)
    try:
        synthesized = spec.code.marked(is_for_synthesis=True)
    except KernelError:
        synthesized = None
    memories = {**simulated.memories, **(synthesized.memories if synthesized else {})}
    document = _SealDocument(
        version=1,
        global_names=sorted(spec.global_names),
        simulated=simulated.text,
        synthesized=synthesized.text if synthesized else None,
        memories={name: path.read_bytes() for name, path in memories.items()},
        **{key: getattr(spec, key) for key in _SHARED},
    )
    return document.model_dump_json(exclude={key for key in _OPTIONAL if not getattr(spec, key)}).encode()


def read_seal(seal: bytes, sandbox: Sandbox | None) -> KernelSpec:
    """The kernel in a seal. Its memory files are written to the cache."""
    try:
        document = _SealDocument.model_validate_json(seal)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise KernelError(
            f"this is not a sealed kernel that this version reads: {place:.80}: {first['msg']}"
        ) from None
    memories = {name: _laid_out(memory) for name, memory in document.memories.items()}
    sandbox = sandbox and replace(sandbox, readable=tuple(memories.values()))
    return KernelSpec(
        digest=hashlib.sha256(seal).hexdigest(),
        code=SealedCode(seal, document, memories, sandbox),
        global_names=frozenset(document.global_names),
        sandbox=sandbox,
        **{key: getattr(document, key) for key in _SHARED},
    )


def _laid_out(memory: bytes) -> Path:
    def fill(folder: Path) -> None:
        (folder / "memory").write_bytes(memory)

    return cached_folder("memories", [memory], fill) / "memory"
