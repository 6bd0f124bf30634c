// Runs the kernels on a GPU, on PyTorch's current stream.
#include <cuda_runtime.h>

#include "threads.h"

constexpr int BLOCK = 256;

template <class T, int V, class Kernel>
__global__ void __launch_bounds__(BLOCK) run_grid(const __grid_constant__ Kernel kernel) {
  run_thread<T, V>(kernel, Index(blockIdx.x) * BLOCK + threadIdx.x);
}

struct Cuda {
  template <class T, int V, class Kernel>
  static const char* launch(const Kernel& kernel, const Target& target) {
    const Index blocks = (thread_count<V>(kernel.grid) + BLOCK - 1) / BLOCK;
    if (blocks == 0) return nullptr;
    if (blocks > INT32_MAX) return "the tensor is too large for one launch";
    cudaError_t status = cudaSetDevice(target.device);
    if (status == cudaSuccess) {
      run_grid<T, V><<<unsigned(blocks), BLOCK, 0, static_cast<cudaStream_t>(target.stream)>>>(kernel);
      status = cudaGetLastError();
    }
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
  }
};

ENTRY_POINTS(Cuda, THREAD_LANES)
