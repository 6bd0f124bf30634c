// Runs the kernels on a CPU: OpenMP threads share the teams, and the lanes become vector instructions.
#if defined(__AVX512F__)
#define SIMD_WIDTH 16
#define WIDTHS 32, 16, 4
#elif defined(__AVX2__)
#define SIMD_WIDTH 8
#define WIDTHS 16, 8
#else
#define SIMD_WIDTH 4
#define WIDTHS 8, 4
#endif

#include <algorithm>

#include "fir.h"
#include "layer_tangent.h"
#include "warp_cpu.h"
#include "winograd.h"

template <int V, class Kernel>
__attribute__((flatten)) void run_team(const Kernel& shared, Index n, int team) {
  const Kernel kernel = shared;  // A local copy cannot alias the output, so it stays in registers.
  const Grid& grid = kernel.grid;
  for (int c = 0; c < grid.channels; c += V) {
    Lanes<V> sums[Kernel::SUMS + 1];
    for (int walk = team * grid.team; walk < std::min((team + 1) * grid.team, grid.walks); ++walk)
      kernel.template run<SCALAR, V>(n, walk, c, sums);
    UNROLL for (int k = 0; k < Kernel::SUMS; ++k)
      if (grid.sums) store(grid.sums + ((n * grid.teams() + team) * Kernel::SUMS + k) * grid.channels + c, sums[k]);
  }
}

template <int V, class Kernel>
const char* launch(const Kernel& kernel, const Target& target) {
  const int teams = kernel.grid.teams();
#pragma omp parallel for collapse(2) schedule(static) num_threads(target.threads)
  for (Index n = 0; n < kernel.grid.n; ++n)
    for (int team = 0; team < teams; ++team) run_team<V>(kernel, n, team);
  return nullptr;
}

using Warp = RowWarp<false>;
using WarpAdjoint = RowWarp<true>;

#include "entries.h"
