// How a kernel's work is divided, and how it finds its pixels in memory.
//
// The unit of work is a walk: V neighbouring channels of one sample, along a run of pixels on one line of a `Plane`.
// A kernel is a struct of arguments with a method that makes one walk:
//
//   template <class T, int V> void run(Index sample, int walk_number, int channel, Lanes<V>* sums) const;
//
// cpu.cpp calls it from loops, and cuda.cu gives each call a thread. A kernel may add to `Kernel::SUMS` running sums.
// Consecutive walks form a team, and the launcher stores each team's sums apart, so that the caller can add them up in
// a fixed order. Atomic additions would make the result differ from run to run.
#pragma once

#include "common/arguments.h"
#include "common/formats.h"

// How many pixels ahead of its walk a GPU thread asks for memory.
constexpr int PREFETCH_DISTANCE = 2;

INLINE int smaller_of(int a, int b) { return a < b ? a : b; }
INLINE int larger_of(int a, int b) { return a > b ? a : b; }

INLINE int team_count(const Grid& grid) { return (grid.walks + grid.walks_per_team - 1) / grid.walks_per_team; }

// The number of the pixel at position `at` of a line.
INLINE int pixel_at(const Plane& plane, int line, int at) { return line * plane.line_step + at * plane.step; }

// The positions [first, end) on one line.
struct Walk {
  int line;
  int first;
  int end;

  INLINE Walk(const Grid& grid, const Plane& plane, int number)
      : line(number % plane.lines),
        first(number / plane.lines * grid.pixels_per_walk),
        end(smaller_of(first + grid.pixels_per_walk, plane.line_length)) {}
};

// Returns its argument. nvcc cannot see through this, so it does not compute the value again at each step of a walk.
template <class T>
INLINE T keep_in_register(T value) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, float>) {
    asm volatile("" : "+f"(value));
  } else if constexpr (sizeof(T) == 4) {
    asm volatile("" : "+r"(value));
  } else {
    asm volatile("" : "+l"(value));
  }
#endif
  return value;
}

// V channels of one sample of a tensor, addressed by pixel. It is false if the tensor is null.
template <class T, int V>
struct Channels {
  bool exists;
  Index start;
  int bytes_per_pixel;

  INLINE Channels(const void* tensor, Index sample, const Plane& plane, int channels, int channel)
      : exists(tensor), bytes_per_pixel(channels * sizeof(T)) {
    const Index pixels = Index(plane.line_length) * plane.lines;
    const Index offset = sample * pixels * channels + channel;
    start = keep_in_register(as_number(tensor) + offset * Index(sizeof(T)));
  }

  INLINE explicit operator bool() const { return exists; }

  INLINE Lanes<V> get(int pixel) const { return load<V>(address(pixel)); }

  INLINE void set(int pixel, const Lanes<V>& values) const { store(address(pixel), values); }

  // Asks for a pixel before it is needed. A GPU thread has too few loads in flight to hide the memory's latency.
  INLINE void prefetch(int pixel) const {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address(pixel)));
#endif
  }

  // Reads position `at` of a walk, and asks for a pixel further on.
  INLINE Lanes<V> get(const Plane& plane, const Walk& walk, int at) const {
    prefetch_ahead(plane, walk, at);
    return get(pixel_at(plane, walk.line, at));
  }

  INLINE void prefetch_ahead(const Plane& plane, const Walk& walk, int at) const {
    const int ahead = at + PREFETCH_DISTANCE;
    prefetch(pixel_at(plane, walk.line, ahead < walk.end ? ahead : walk.end - 1));
  }

  // On a GPU this is one instruction, and the compiler knows that the result is in global memory.
  INLINE T* address(int pixel) const {
#ifdef __CUDA_ARCH__
    Index found;
    asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(found) : "r"(pixel), "r"(bytes_per_pixel), "l"(start));
    return static_cast<T*>(__cvta_global_to_generic(found));
#else
    return reinterpret_cast<T*>(start + Index(pixel) * bytes_per_pixel);
#endif
  }

 private:
  static INLINE Index as_number(const void* pointer) {
#ifdef __CUDA_ARCH__
    return __cvta_generic_to_global(pointer);
#else
    return Index(pointer);
#endif
  }
};

// Adds up an RGB picture over all channels, into a tensor [shares, batch, pixels, 3] that need not be initialised.
//
// On a GPU the channels of a pixel belong to several blocks. Each block's channels are a share with a picture of its
// own, and the caller adds the shares up. On a CPU one thread visits all channels in turn, so there is one share.
struct RgbTotals {
  const Channels<float, 3> picture;
  const int lines;
  const bool starts_share;

  INLINE RgbTotals(float* rgb, const Grid& grid, const Plane& plane, Index sample, int channel)
      : picture(rgb, sample + grid.batch * share_of(grid, channel), plane, 3, 0),
        lines(plane.lines),
        starts_share(channel % channels_per_share(grid) == 0) {}

  INLINE void add(int pixel, Lanes<3> rgb) const {
#ifdef __CUDA_ARCH__
    // The threads of one row of the block hold the same pixel. They add up their values by butterfly shuffles.
    const auto add_across = [&](unsigned peers, int count) {
      for (int distance = 1; distance < count; distance *= 2) {
        UNROLL
        for (float& value : rgb.word) value += __shfl_xor_sync(peers, value, distance);
      }
    };
    // Constants are faster, but a whole warp only walks in step if all its walks have the same positions.
    if (blockDim.x == 8 && lines % 4 == 0) {
      add_across(~0u, 8);
    } else {
      const unsigned own_row = ((1u << blockDim.x) - 1) << (threadIdx.y * blockDim.x % 32);
      add_across(own_row, blockDim.x);
    }
    if (threadIdx.x == 0) picture.set(pixel, rgb);
#else
    picture.set(pixel, starts_share ? rgb : picture.get(pixel) + rgb);
#endif
  }

 private:
  // On a GPU this is the largest power of two, up to 64, that divides the channels. See `BlockLayout`.
  static INLINE int channels_per_share(const Grid& grid) {
#ifdef __CUDACC__
    return grid.channels % 64 == 0 ? 64 : grid.channels & -grid.channels;
#else
    return grid.channels;
#endif
  }

  static INLINE int share_of(const Grid& grid, int channel) { return channel / channels_per_share(grid); }
};
