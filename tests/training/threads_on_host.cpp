// The CUDA launcher's threads, run one after another on a CPU, with a last block that overhangs.
#include "threads.h"

struct Host {
  template <class T, int V, class Kernel>
  static const char* launch(const Kernel& kernel, const Target&) {
    for (Index thread = thread_count<V>(kernel.grid) + 255; thread >= 0; --thread) run_thread<T, V>(kernel, thread);
    return nullptr;
  }
};

ENTRY_POINTS(Host, THREAD_LANES)

struct Position {
  Grid grid;
  Index* found;
  template <class T, int V>
  void run(Index n, Index row, Index column, Index c) const {
    found[0] = n, found[1] = row, found[2] = column, found[3] = c;
  }
};

extern "C" void locate(const Grid* grid, Index thread, Index* found) {
  run_thread<float, 8>(Position{*grid, found}, thread);
}
