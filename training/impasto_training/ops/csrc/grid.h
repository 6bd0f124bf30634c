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

// V channels of one sample. A null tensor gives a Channels that is false.
template <class T, int V>
struct Channels {
  T* start;
  int count;

  BODY Channels(const void* tensor, Index n, const Plane& plane, int channels, int c)
      : start(tensor ? (T*)tensor + n * plane.pixels() * channels + c : nullptr), count(channels) {}
  BODY explicit operator bool() const { return start != nullptr; }
  BODY Lanes<V> operator()(int pixel) const { return load<V>(start + Index(pixel) * count); }
  BODY void set(int pixel, const Lanes<V>& values) const { store(start + Index(pixel) * count, values); }

  // A thread has few loads in flight, too few to hide the memory's latency by themselves.
  BODY void prefetch(const Plane& plane, int line, int at, int end) const {
#ifdef __CUDA_ARCH__
    if (start && at + AHEAD < end)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(start + Index(plane.pixel(line, at + AHEAD)) * count));
#endif
  }
};

// Add to a total over all channels. On a GPU these belong to several threads, and to several blocks.
BODY void add_across_channels(float* total, float value) {
#ifdef __CUDA_ARCH__
  const unsigned group = ((1u << blockDim.x) - 1) << (threadIdx.y * blockDim.x % 32);
  if (blockDim.x > 4) value += __shfl_xor_sync(group, value, 4);
  if (blockDim.x > 2) value += __shfl_xor_sync(group, value, 2);
  if (blockDim.x > 1) value += __shfl_xor_sync(group, value, 1);
  if (threadIdx.x == 0) atomicAdd(total, value);
#else
  *total += value;
#endif
}

// Where to run.
struct Target {
  int threads, device;
  void* stream;
};
