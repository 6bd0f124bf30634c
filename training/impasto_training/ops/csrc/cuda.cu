// Runs the kernels on a GPU, on PyTorch's current stream.
#include <cuda_runtime.h>

#include "threads.h"

constexpr int BLOCK = 256;
// How many blocks must fit in a multiprocessor's registers.
template <class Kernel>
constexpr int RESIDENT = Kernel::SUMS > 4 ? 1 : 2;
template <int Features>
constexpr int RESIDENT<LayerTangent<Features>> = Features ? 1 : 2;

template <int V, class Kernel>
__global__ void __launch_bounds__(BLOCK, RESIDENT<Kernel>)
    run_block(const __grid_constant__ Kernel kernel, const Blocks<V> blocks) {
  const Grid& grid = kernel.grid;
  const auto [n, team, channel] = blocks.place(blockIdx.x);
  const int walk = team * grid.team + threadIdx.y;
  Lanes<V> sums[Kernel::SUMS + 1];
  if (walk < grid.walks) kernel.template run<SCALAR, V>(n, walk, channel + threadIdx.x * V, sums);
  if constexpr (Kernel::SUMS > 0) {
    if (!grid.sums) return;
    __shared__ __align__(16) float shared[BLOCK * V];
    const int thread = threadIdx.y * blockDim.x + threadIdx.x, width = blockDim.x * V;
    UNROLL for (int k = 0; k < Kernel::SUMS; ++k) {
      store(shared + thread * V, sums[k]);
      __syncthreads();
      if (thread < width) {
        float total = 0.f;
#pragma unroll 8
        for (int row = 0; row < blockDim.y; ++row) total += shared[row * width + thread];
        grid.sums[((n * blocks.teams + team) * Kernel::SUMS + k) * grid.channels + channel + thread] = total;
      }
      __syncthreads();
    }
  }
}

template <int V, class Kernel>
const char* launch(const Kernel& kernel, const Target& target) {
  if (kernel.grid.n == 0 || kernel.grid.walks == 0 || kernel.grid.channels == 0) return nullptr;
  const Blocks<V> blocks(kernel.grid);
  const Index count = kernel.grid.n * blocks.teams * blocks.groups;
  if (count > INT32_MAX) return "the tensor is too large for one launch";
  cudaError_t status = cudaSetDevice(target.device);
  if (status == cudaSuccess) {
    const dim3 threads(blocks.packs, kernel.grid.team);
    run_block<V><<<unsigned(count), threads, 0, static_cast<cudaStream_t>(target.stream)>>>(kernel, blocks);
    status = cudaGetLastError();
  }
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

#include "entries.h"
