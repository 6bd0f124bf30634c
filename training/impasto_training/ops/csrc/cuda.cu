// Runs the kernels on a GPU, on PyTorch's current stream.
#include <cuda_runtime.h>

#include "cuda_blocks.h"

constexpr int MAX_BLOCK_THREADS = 256;

// How many blocks must fit in a multiprocessor's registers together. Kernels with many sums need them all for one.
template <class Kernel>
constexpr int RESIDENT_BLOCKS = Kernel::SUMS > 4 ? 1 : 2;
template <int Features>
constexpr int RESIDENT_BLOCKS<LayerTangent<Features>> = Features == 0 ? 2 : 1;

// Adds up the sums of a block's rows of threads, in a fixed order, and stores the totals.
template <int V, int Sums>
__device__ __forceinline__ void store_team_sums(const Lanes<V>* sums, float* totals, int channels) {
  __shared__ __align__(16) float rows[MAX_BLOCK_THREADS * V];
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  const int row_width = blockDim.x * V;
  UNROLL
  for (int kind = 0; kind < Sums; ++kind) {
    store(rows + thread * V, sums[kind]);
    __syncthreads();
    if (thread < row_width) {
      float total = 0.f;
#pragma unroll 8
      for (int row = 0; row < blockDim.y; ++row) total += rows[row * row_width + thread];
      totals[kind * channels + thread] = total;
    }
    __syncthreads();
  }
}

template <int V, class Kernel>
__global__ void __launch_bounds__(MAX_BLOCK_THREADS, RESIDENT_BLOCKS<Kernel>)
    run_block(const __grid_constant__ Kernel kernel, const BlockLayout<V> layout) {
  const Grid& grid = kernel.grid;
  const BlockPlace place = layout.place(blockIdx.x);
  const int walk = place.team * grid.walks_per_team + threadIdx.y;
  const int channel = place.first_channel + threadIdx.x * V;

  Lanes<V> sums[Kernel::SUMS + 1];  // An array may not be empty.
  if (walk < grid.walks) kernel.template run<SCALAR, V>(place.sample, walk, channel, sums);

  if constexpr (Kernel::SUMS > 0) {
    if (!grid.sums) return;
    const Index first_sum = (place.sample * layout.teams + place.team) * Kernel::SUMS;
    store_team_sums<V, Kernel::SUMS>(sums, grid.sums + first_sum * grid.channels + place.first_channel, grid.channels);
  }
}

template <int V, class Kernel>
const char* launch(const Kernel& kernel, const Target& target) {
  const Grid& grid = kernel.grid;
  if (grid.batch == 0 || grid.walks == 0 || grid.channels == 0) return nullptr;

  const BlockLayout<V> layout(grid);
  const Index blocks = layout.count(grid);
  if (blocks > INT32_MAX) return "the tensor is too large for one launch";

  cudaError_t status = cudaSetDevice(target.device);
  if (status == cudaSuccess) {
    const dim3 threads(layout.packs_per_block, grid.walks_per_team);
    run_block<V><<<unsigned(blocks), threads, 0, static_cast<cudaStream_t>(target.stream)>>>(kernel, layout);
    status = cudaGetLastError();
  }
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

#include "entries.h"
