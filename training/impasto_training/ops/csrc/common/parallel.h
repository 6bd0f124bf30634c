// A parallel loop on PyTorch's own CPU threads.
//
// The kernels bring no thread pool and need no OpenMP from the compiler, which Apple's lacks. They obey
// `torch.set_num_threads`, and never compete with a second pool for the cores.
#pragma once

#include "common/arguments.h"

// Calls `body(i)` for each i in [0, count). Each thread gets one run of consecutive numbers.
// Returns false if the body threw an exception.
template <class Body>
bool parallel_for(const Target& target, Index count, Body body) {
  const RangeFunction run_range = [](Index begin, Index end, void* context) {
    for (Index i = begin; i < end; ++i) (*static_cast<Body*>(context))(i);
  };
  return target.parallel_for(0, count, /*grain=*/1, run_range, &body) == 0;
}
