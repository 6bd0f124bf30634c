"""The structs of csrc/common/arguments.h, which explains their fields.

A test compiles these declarations against that file, and compares the name, type and offset of every field.
"""

from ctypes import Structure, c_float, c_int, c_int64, c_void_p

MAX_TAPS = 64
TABLE_MARGIN = 16


class Target(Structure):
    """Where a kernel runs."""

    _fields_ = (
        ("parallel_for", c_void_p),
        ("threads", c_int),
        ("device", c_int),
        ("stream", c_void_p),
    )


class Grid(Structure):
    """How a kernel's work is divided."""

    _fields_ = (
        ("batch", c_int64),
        ("channels", c_int),
        ("walks", c_int),
        ("walks_per_team", c_int),
        ("pixels_per_walk", c_int),
        ("sums", c_void_p),
    )


class Plane(Structure):
    """A picture, seen as parallel lines of pixels."""

    _fields_ = (
        ("line_length", c_int),
        ("lines", c_int),
        ("step", c_int),
        ("line_step", c_int),
    )


class LayerArguments(Structure):
    """The arguments of the three layer kernels."""

    _fields_ = (
        ("grid", Grid),
        ("plane", Plane),
        ("source", Plane),
        ("features", c_int),
        ("pad", c_int),
        ("slope", c_float),
        ("gain", c_float),
        ("clamp", c_float),
        ("input_gain", c_float),
        ("noise_stride", c_int64),
        ("matrix_stride", c_int64),
        ("x", c_void_p),
        ("bias", c_void_p),
        ("scale", c_void_p),
        ("noise", c_void_p),
        ("strength", c_void_p),
        ("next_scale", c_void_p),
        ("residual", c_void_p),
        ("matrix", c_void_p),
        ("y", c_void_p),
        ("dx", c_void_p),
        ("rgb", c_void_p),
        ("dy", c_void_p),
        ("drgb", c_void_p),
        ("activation", c_void_p),
        ("x_tangent", c_void_p),
        ("operand_tangents", c_void_p),
    )


class FirAxis(Structure):
    """One axis of a resampling."""

    _fields_ = (
        ("taps", c_int),
        ("up", c_int),
        ("down", c_int),
        ("pad", c_int),
        ("tap_step", c_int),
    )


class FirArguments(Structure):
    """The arguments of the resampling kernel."""

    _fields_ = (
        ("grid", Grid),
        ("plane", Plane),
        ("source", Plane),
        ("along", FirAxis),
        ("across", FirAxis),
        ("taps", c_float * MAX_TAPS),
        ("x", c_void_p),
        ("addend", c_void_p),
        ("y", c_void_p),
    )


class WarpArguments(Structure):
    """The arguments of ADA's warp and of its adjoint."""

    _fields_ = (
        ("grid", Grid),
        ("size", c_int),
        ("samples", c_int),
        ("taps", c_float * 16),
        ("table", c_void_p),
        ("inverse", c_void_p),
        ("x", c_void_p),
        ("y", c_void_p),
    )


class WinogradArguments(Structure):
    """The arguments of the CPU's convolution."""

    _fields_ = (
        ("batch", c_int64),
        ("height", c_int),
        ("width", c_int),
        ("inputs", c_int),
        ("outputs", c_int),
        ("x", c_void_p),
        ("weight", c_void_p),
        ("partner", c_void_p),
        ("y", c_void_p),
        ("dweight", c_void_p),
    )
