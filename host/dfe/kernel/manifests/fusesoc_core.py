"""Reads a FuseSoC core's default target, through FuseSoC's own parser and solver."""

import contextlib
import os
from pathlib import Path
from typing import Any

from dfe.errors import KernelError
from dfe.kernel import source_tree
from dfe.kernel.verilog.filelist import ListedParameter, SourceListing
from dfe.kernel.verilog.source_text import read_text

_HDL_TYPES = ("verilogSource", "systemVerilogSource", "vhdlSource")
_SET_UP = "Run `fusesoc run --setup --tool verilator {}`, and name the .vc file that it writes"


def read_core(path: Path, listing: SourceListing) -> None:
    """Adds the files, macros, parameters and top module of a core and of those that it depends on."""
    if read_text(path).lstrip().startswith("CAPI=1"):
        raise KernelError(
            f"{path} is in CAPI 1, which FuseSoC no longer reads. Name the top module's file instead"
        )
    try:
        from fusesoc.config import Config
        from fusesoc.coremanager import DependencyError
    except ImportError:
        raise KernelError(f"{path} needs FuseSoC. Install it: pip install 'opendfe[fusesoc]'") from None
    try:
        config = Config()
        top = _parsed(path, config)
        if "default" not in top.get_data({}).targets:
            raise KernelError(f"{path} has no target named default. Add one, or name the top module's file")
        flags = {**top.get_flags("default"), "tool": "verilator", "target": "default"}
        parameters: dict[str, Any] = {}
        for core in _with_dependencies(top, flags, config):
            own_flags = {**flags, "is_toplevel": core is top}
            _refuse_scripts(core, own_flags, top)
            _add_files(core, own_flags, listing, is_top=core is top)
            parameters |= core.get_parameters(own_flags, parameters)
        _add_parameters(parameters, path, listing)
        with contextlib.suppress(SyntaxError):  # A default target often names none.
            listing.tops += [name.rpartition(".")[2] for name in _toplevels(top, flags)]
    except DependencyError as error:
        raise KernelError(
            f"{path} depends on a core that is not there. Add its library with `fusesoc library add`, or "
            f"put it in this project.\n{str(error.msg).strip()[:1000]}"
        ) from None
    except KernelError:
        raise
    except Exception as error:  # FuseSoC raises whatever its YAML reader, schema and solver do.
        raise KernelError(f"FuseSoC cannot read {path}: {str(error).strip()[:1000]}") from None


def _parsed(path: Path, config: Any) -> Any:
    from fusesoc.capi2.coreparser import Core2Parser
    from fusesoc.core import Core

    parser = Core2Parser(config.resolve_env_vars_early, config.allow_additional_properties)
    return Core(parser, str(path), config.cache_root)


def _with_dependencies(top: Any, flags: dict[str, Any], config: Any) -> list[Any]:
    """In compile order. They come from the top's project, and from the libraries that FuseSoC knows."""
    from fusesoc.coremanager import CoreDB

    if not top.get_depends({**flags, "is_toplevel": True}):
        return [top]
    libraries = [Path(os.path.realpath(library.location)) for library in config.libraries]
    folders = [*source_tree.project_folders(Path(top.core_root)), *libraries, *map(Path, config.cores_root)]
    by_name: dict[str, list[Any]] = {}
    for path in source_tree.walk(folders, (".core",)).files:
        if not any((folder / "FUSESOC_IGNORE").exists() for folder in path.parents):
            with contextlib.suppress(Exception):  # A core that is not needed may be faulty.
                core = _parsed(path, config)
                by_name.setdefault(str(core.name), []).append(core)
    by_name[str(top.name)] = [top]
    database = CoreDB()
    for first, *_ in by_name.values():
        database.add(first, None)
    cores: list[Any] = database.solve(top.name, flags)
    for core in cores:
        if len(same := by_name[str(core.name)]) > 1:
            raise KernelError(
                f"the core {core.name} is both {same[0].core_file} and {same[1].core_file}. "
                "Put a file named FUSESOC_IGNORE beside the one that you do not want"
            )
    _refuse_doubtful_providers(cores, [same[0] for same in by_name.values()], flags)
    return cores


def _refuse_doubtful_providers(used: list[Any], known: list[Any], flags: dict[str, Any]) -> None:
    """FuseSoC picks any core that provides a virtual one, if none is asked for by its own name."""
    wanted = {one.vln_str() for core in used for one in core.get_depends({**flags, "is_toplevel": True})}
    for core in (core for core in used[:-1] if core.name.vln_str() not in wanted):
        names = {one.vln_str() for one in core.get_virtuals(flags)} & wanted
        for other in (other for other in known if other.name.vln_str() != core.name.vln_str()):
            if shared := names.intersection(one.vln_str() for one in other.get_virtuals(flags)):
                raise KernelError(
                    f"both {core.name} and {other.name} provide {min(shared)}. Depend on one by its own name"
                )


def _refuse_scripts(core: Any, flags: dict[str, Any], top: Any) -> None:
    """What a generator or hook would write could change the design."""
    scripts = [one["name"] for one in core.get_ttptttg(flags)]
    scripts += [one["name"] for one in core.get_scripts(".", flags).get("pre_build", [])]
    if scripts:
        raise KernelError(
            f"{core.core_file} needs {scripts[0]} to be run, and OpenDFE runs no generator or hook. "
            + _SET_UP.format(top.name)
        )


def _add_files(core: Any, flags: dict[str, Any], listing: SourceListing, *, is_top: bool) -> None:
    listing.lists.append(Path(core.core_file))
    for file in core.get_files(flags):
        places = [Path(root, os.path.expandvars(file["name"])) for root in (core.core_root, core.files_root)]
        path = next((place.resolve() for place in places if place.is_file()), None)
        is_hdl = file.get("file_type", "").startswith(_HDL_TYPES)
        if not path:
            cure = f"Get it with `fusesoc fetch {core.name}`" if core.provider else "Correct its path"
            listing.gaps += [f"{core.core_file} lists {file['name']}, which is not there. {cure}"] * is_hdl
        elif file.get("is_include_file"):
            given = file.get("include_path")
            listing.includes.append(Path(core.files_root, given).resolve() if given else path.parent)
        elif is_hdl:
            listing.files.append(path)
            listing.libraries += [path] * (not is_top)
            listing.defines |= {name: _text(value) for name, value in file.get("define", {}).items()}
            listing.vhdl_libraries[path] = file.get("logical_name", "work")
        elif file.get("copyto") and file.get("file_type") == "user":
            listing.includes.append(path.parent)  # Such a file is for `$readmemh`.


def _add_parameters(parameters: dict[str, Any], path: Path, listing: SourceListing) -> None:
    for name, parameter in parameters.items():
        if (value := parameter.get("default")) is None:
            continue
        if parameter["datatype"] == "file":
            value = str(path.parent / value)
        if parameter["paramtype"] in ("vlogparam", "generic"):
            listing.parameters.append(ListedParameter("", name, _text(value), str(path)))
        elif parameter["paramtype"] == "vlogdefine" and value is not False:
            listing.defines[name] = _text(value)


def _toplevels(core: Any, flags: dict[str, Any]) -> list[str]:
    named = core.get_target({**flags, "is_toplevel": True}).toplevel
    return [named] if isinstance(named, str) else list(named or ())


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, bool) else value)
