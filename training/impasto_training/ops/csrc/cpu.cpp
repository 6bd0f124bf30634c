// Runs the kernels on a CPU. PyTorch's threads share the teams, and the lanes become vector instructions.
#include <new>

#include "common/parallel.h"
#include "kernels/fir.h"
#include "kernels/layer_forward.h"
#include "kernels/layer_tangent.h"
#include "kernels/warp_cpu.h"
#include "kernels/winograd.h"

#if defined(__AVX512F__)
#define LANE_COUNTS 32, 16, 4
#elif defined(__AVX2__)
#define LANE_COUNTS 16, 8
#elif defined(__aarch64__)
#define LANE_COUNTS 16, 4  // NEON's registers are narrow, but there are 32 of them.
#else
#define LANE_COUNTS 8, 4
#endif

using Warp = CpuWarp</*Adjoint=*/false>;
using WarpAdjoint = CpuWarp</*Adjoint=*/true>;

// Makes all the walks of one team, V channels at a time.
template <int V, class Kernel>
__attribute__((flatten)) void run_team(const Kernel& shared_kernel, Index sample, int team) {
  const Kernel kernel = shared_kernel;  // A local copy cannot alias the output, so it stays in registers.
  const Grid& grid = kernel.grid;
  const int first_walk = team * grid.walks_per_team;
  const int end_walk = smaller_of(first_walk + grid.walks_per_team, grid.walks);
  const Index first_sum = (sample * team_count(grid) + team) * Kernel::SUMS;

  for (int channel = 0; channel < grid.channels; channel += V) {
    Lanes<V> sums[Kernel::SUMS + 1];  // An array may not be empty.
    for (int walk = first_walk; walk < end_walk; ++walk) kernel.template run<SCALAR, V>(sample, walk, channel, sums);
    if (!grid.sums) continue;
    UNROLL
    for (int kind = 0; kind < Kernel::SUMS; ++kind) {
      store(grid.sums + (first_sum + kind) * grid.channels + channel, sums[kind]);
    }
  }
}

template <int V, class Kernel>
const char* launch(const Kernel& kernel, const Target& target) {
  const int teams = team_count(kernel.grid);
  const auto run_numbered_team = [&](Index number) { run_team<V>(kernel, number / teams, number % teams); };
  // The only exception that a kernel can throw is from an allocation.
  return parallel_for(target, kernel.grid.batch * teams, run_numbered_team) ? nullptr : "out of memory";
}

#include "entries.h"

// Winograd's convolution has an entry point only here, because on a GPU cuDNN is faster.
extern "C" const char* convolve(const WinogradArguments* arguments, const Target* target) {
  try {
    winograd::convolve(*arguments, *target);
  } catch (const std::bad_alloc&) {
    return "out of memory";
  }
  return nullptr;
}
