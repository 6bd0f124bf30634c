// How GPU threads divide a kernel's grid. It compiles without CUDA too, so a CPU can test it.
#pragma once

#include "kernels.h"

#define THREAD_LANES 8, 4, 1

template <int V>
BODY Index thread_count(const Grid& grid) {
  return grid.n * grid.height * grid.width * (grid.channels / V);
}

// Neighbouring threads take neighbouring channels, so that their memory accesses coalesce.
template <class T, int V, class Counter, class Kernel>
BODY void run_thread_as(const Kernel& kernel, Counter thread) {
  const Counter packs = kernel.grid.channels / V, width = kernel.grid.width, height = kernel.grid.height;
  const Counter pixel = thread / packs, row = pixel / width;
  kernel.template run<T, V>(row / height, row % height, pixel % width, Index(thread % packs) * V);
}

// GPUs divide 64-bit integers slowly, so only a grid that needs them pays.
template <class T, int V, class Kernel>
BODY void run_thread(const Kernel& kernel, Index thread) {
  const Index count = thread_count<V>(kernel.grid);
  if (thread >= count) return;
  if (count <= UINT32_MAX) {
    run_thread_as<T, V>(kernel, uint32_t(thread));
  } else {
    run_thread_as<T, V>(kernel, uint64_t(thread));
  }
}
