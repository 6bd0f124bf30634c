// How a kernel's work is divided. Tensors are dense NHWC, and native.py mirrors the structs' layout.
//
// A kernel is a struct of arguments with `run<T, V>(n, walk, c, sums)`, which takes V consecutive channels of
// one sample on a walk along a strip of pixels. cpu.cpp calls it from loops, cuda.cu from one thread per call.
// A kernel may add to `SUMS` running sums; the launcher stores them as [n, teams, SUMS, channels].
#pragma once

#include "lanes.h"

// How many pixels ahead of its walk a GPU thread asks for memory.
constexpr int AHEAD = 2;

struct Grid {
  Index n;
  int walks, team, channels, strip;
  float* sums;

  BODY int teams() const { return (walks + team - 1) / team; }
};

// A picture as its walks see it. A CPU walks along rows. A GPU walks down columns, so that neighbouring
// threads read neighbouring pixels.
struct Plane {
  int length, lines, step, line_step;

  BODY Index pixels() const { return Index(length) * lines; }
  BODY int pixel(int line, int at) const { return line * line_step + at * step; }
};

struct Walk {
  int line, first, end;

  BODY Walk(const Grid& grid, const Plane& plane, int number)
      : line(number % plane.lines), first(number / plane.lines * grid.strip) {
    end = first + grid.strip < plane.length ? first + grid.strip : plane.length;
  }
};

// Keeps a value in a register, which nvcc would otherwise compute again at each step of a walk.
template <class T>
BODY T kept(T value) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, float>) asm volatile("" : "+f"(value));
  else if constexpr (sizeof(T) == 4) asm volatile("" : "+r"(value));
  else asm volatile("" : "+l"(value));
#endif
  return value;
}

// V channels of one sample. A null tensor gives a Channels that is false.
template <class T, int V>
struct Channels {
  bool exists;
  Index start;
  int bytes;  // From one pixel to the next.

  BODY Channels(const void* data, Index n, const Plane& plane, int channels, int c)
      : exists(data),
        start(kept(as_number(data) + (n * plane.pixels() * channels + c) * Index(sizeof(T)))),
        bytes(channels * sizeof(T)) {}
  BODY explicit operator bool() const { return exists; }
  static BODY Index as_number(const void* data) {
#ifdef __CUDA_ARCH__
    return __cvta_generic_to_global(data);
#else
    return Index(data);
#endif
  }
  // On a GPU this is one multiplication, and the result is known to be in global memory.
  BODY T* address(int pixel) const {
#ifdef __CUDA_ARCH__
    Index found;
    asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(found) : "r"(pixel), "r"(bytes), "l"(start));
    return static_cast<T*>(__cvta_global_to_generic(found));
#else
    return reinterpret_cast<T*>(start + Index(pixel) * bytes);
#endif
  }
  BODY Lanes<V> operator()(int pixel) const { return load<V>(address(pixel)); }
  BODY void set(int pixel, const Lanes<V>& values) const { store(address(pixel), values); }

  // A thread has few loads in flight, too few to hide the memory's latency by themselves.
  BODY void prefetch(int pixel) const {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address(pixel)));
#endif
  }
  BODY void prefetch(const Plane& plane, const Walk& walk, int at) const {
    prefetch(plane.pixel(walk.line, at + AHEAD < walk.end ? at + AHEAD : walk.end - 1));
  }
};

// A picture [n, pixels, 3] of sums over all channels, which starts at zero. On a GPU the channels belong to several
// blocks. Each has a picture of its own, since the order of atomic additions would change the result from run to run.
struct Totals {
  const Channels<float, 3> picture;
  const int lines;

  BODY Totals(float* rgb, const Grid& grid, const Plane& plane, Index n, int c)
      : picture(rgb, n + grid.n * share(grid, c), plane, 3, 0), lines(plane.lines) {}

  static BODY int share(const Grid& grid, int c) {
#ifdef __CUDACC__
    return c / (grid.channels % 64 ? grid.channels & -grid.channels : 64);
#else
    return 0;
#endif
  }

  BODY void add(int pixel, Lanes<3> rgb) const {
#ifdef __CUDA_ARCH__
    const auto gather = [&](unsigned peers, int count) {
      for (int apart = 1; apart < count; apart *= 2)
        UNROLL for (float& value : rgb.word) value += __shfl_xor_sync(peers, value, apart);
    };
    // Constants are faster, but a whole warp only walks together if it lies within one strip.
    if (blockDim.x == 8 && lines % 4 == 0) gather(~0u, 8);
    else gather(((1u << blockDim.x) - 1) << (threadIdx.y * blockDim.x % 32), blockDim.x);
    if (threadIdx.x == 0) picture.set(pixel, rgb);
#else
    picture.set(pixel, picture(pixel) + rgb);
#endif
  }
};

// Where to run.
struct Target {
  int threads, device;
  void* stream;
};
