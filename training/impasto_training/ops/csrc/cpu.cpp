// Runs the kernels on a CPU: OpenMP threads share the rows, and the lanes become vector instructions.
#if defined(__AVX512F__)
#define SIMD_WIDTH 16
#elif defined(__AVX2__)
#define SIMD_WIDTH 8
#else
#define SIMD_WIDTH 4
#endif

#include "kernels.h"

struct Cpu {
  template <class T, int V, class Kernel>
  static const char* launch(const Kernel& shared, const Target& target) {
#pragma omp parallel num_threads(target.threads)
    {
      const Kernel kernel = shared;  // A local copy cannot alias the output, so it stays in registers.
      const Grid grid = kernel.grid;
#pragma omp for collapse(2) schedule(static) nowait
      for (Index n = 0; n < grid.n; ++n)
        for (Index row = 0; row < grid.height; ++row)
          for (Index column = 0; column < grid.width; ++column)
            for (Index c = 0; c < grid.channels; c += V) kernel.template run<T, V>(n, row, column, c);
    }
    return nullptr;
  }
};

ENTRY_POINTS(Cpu, 4 * SIMD_WIDTH, 2 * SIMD_WIDTH, SIMD_WIDTH, 3, 1)
