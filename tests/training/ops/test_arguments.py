"""Python and C++ agree on the kernels' arguments. The compiler itself is asked, through static assertions."""

import ctypes
import subprocess

import pytest

from impasto_training.ops import layer_spec
from impasto_training.ops.native import arguments, build, layer

STRUCTS = [
    value
    for value in vars(arguments).values()
    if isinstance(value, type) and issubclass(value, ctypes.Structure) and value is not ctypes.Structure
]
C_NAMES = {ctypes.c_int: "int", ctypes.c_int64: "int64_t", ctypes.c_float: "float"}


def c_name(field_type):
    if issubclass(field_type, ctypes.Array):
        return f"{c_name(field_type._type_)}[{field_type._length_}]"
    return C_NAMES.get(field_type, field_type.__name__)


def claims_about(struct):
    """Yield C++ expressions that are true if C++ declares the struct as ctypes does."""
    name = struct.__name__
    yield f"sizeof({name}) == {ctypes.sizeof(struct)}"
    for field, field_type in struct._fields_:
        yield f"offsetof({name}, {field}) == {getattr(struct, field).offset}"
        if field_type is ctypes.c_void_p:
            yield f"std::is_pointer_v<decltype({name}::{field})>"
        else:
            yield f"std::is_same_v<decltype({name}::{field}), {c_name(field_type)}>"


def compiler_complaints(claims):
    """Compile the claims against the kernels' headers, and return what the compiler prints."""
    lines = ["#include <cstddef>", '#include "kernels/layer.h"']
    lines += [f'static_assert({claim}, "{claim}");' for claim in claims]
    command = [*build.find_cxx().command, "-std=c++17", "-fsyntax-only", "-w", f"-I{build.SOURCES}", "-x", "c++", "-"]
    return subprocess.run(command, input="\n".join(lines), capture_output=True, text=True).stderr


def test_every_field_has_the_same_name_type_and_offset():
    assert len(STRUCTS) == (build.SOURCES / "common/arguments.h").read_text().count("\nstruct ")
    assert compiler_complaints(claim for struct in STRUCTS for claim in claims_about(struct)) == ""


def test_the_constants_are_the_same():
    features = ["STYLED", "BLUR_FIRST", "BLUR_LAST", "TO_RGB", "FROM_RGB"]
    claims = [f"{name} == {getattr(layer_spec, name)}" for name in features]
    claims += [f"{name} == {getattr(arguments, name)}" for name in ("MAX_TAPS", "TABLE_MARGIN")]
    kinds = "SumKinds<STYLED | TO_RGB>"
    for name in ("BIAS", "SCALE", "STRENGTH", "NEXT_SCALE"):
        claims.append(f"{kinds}::{name} == {getattr(layer, f'{name}_SUM')}")
    claims.append(f"{kinds}::MATRIX - {kinds}::COUNT == {layer.MATRIX_SUMS.start}")
    assert compiler_complaints(claims) == ""


@pytest.mark.parametrize("fault", ["swapped", "retyped"])
def test_a_struct_that_differs_is_noticed(fault):
    fields = list(arguments.Plane._fields_)
    if fault == "swapped":
        fields[:2] = reversed(fields[:2])
    else:
        fields[1] = ("lines", ctypes.c_float)
    wrong = type("Plane", (ctypes.Structure,), {"_fields_": fields})
    assert "lines" in compiler_complaints(claims_about(wrong))
