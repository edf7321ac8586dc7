"""Turning a module of Numba routines into a shared library."""

import importlib
import sys
import tempfile
from pathlib import Path

import llvmlite.binding as llvm
import numba

from plantloop.fmu.compiler import compile_library


def build_library(module_name: str, output: Path) -> None:
    """Compile the routines for any processor of this kind, so that a cache can be shared."""
    source = importlib.import_module(f"plantloop.kernel.routines.{module_name}")
    whole = None
    exported = {}
    for name, function in vars(source).items():
        signature = getattr(function, "__dict__", {}).get("signature")
        if signature:
            native = numba.cfunc(signature, error_model="numpy")(function)
            exported[native.native_name] = f"plantloop_{name}"
            part = llvm.parse_assembly(native.inspect_llvm())
            if whole is None:
                whole = part
            else:
                whole.link_in(part)
    assert whole is not None
    machine = llvm.Target.from_default_triple().create_target_machine(
        opt=3, reloc="pic", codemodel="small"
    )
    _keep_only(whole, exported, machine)
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        compiled = Path(folder) / "routines.o"
        compiled.write_bytes(machine.emit_object(whole))
        compile_library([compiled], output)


def _keep_only(
    module: llvm.ModuleRef, exported: dict[str, str], machine: llvm.TargetMachine
) -> None:
    """Hide all else, so that LLVM can see that nothing raises and drop Numba's run-time support."""
    for value in (*module.functions, *module.global_variables):
        if value.name in exported:
            value.name = exported[value.name]
            if sys.platform == "win32":
                value.storage_class = "dllexport"
        elif not value.is_declaration:
            value.linkage = "internal"
    for _ in range(2):
        builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
        builder.getModulePassManager().run(module, builder)
