// The library's entry points, for tensors of SCALAR. Each returns null, or an error message.
//
// The file that includes this one first defines, for its kind of device:
//   - `launch<V>(kernel, target)`, which makes all of a kernel's walks with V lanes;
//   - LANE_COUNTS, the values of V that are worth compiling, widest first;
//   - the kernels `Warp` and `WarpAdjoint`.
#pragma once

// Launches with the first lane count that divides the channels. The last one must divide any number.
template <int V, int... Narrower, class Kernel>
const char* launch_widest(const Kernel& kernel, const Target& target) {
  if constexpr (sizeof...(Narrower) > 0) {
    if (kernel.grid.channels % V != 0) return launch_widest<Narrower...>(kernel, target);
  }
  return launch<V>(kernel, target);
}

// Launches the layer kernel that was compiled for the arguments' features.
template <template <int> class Kernel, int Features, int... Others>
const char* launch_layer(const LayerArguments& arguments, const Target& target) {
  if (arguments.features == Features) {
    const Kernel<Features> kernel{arguments};
    if constexpr (Features == 0) {
      return launch_widest<LANE_COUNTS, 3, 1>(kernel, target);  // Only the simplest layer meets RGB pictures.
    } else {
      return launch_widest<LANE_COUNTS, 1>(kernel, target);
    }
  }
  if constexpr (sizeof...(Others) > 0) return launch_layer<Kernel, Others...>(arguments, target);
  return "no kernel has these features";
}

// The combinations of features that the networks use.
#define WITHOUT_BLUR 0, STYLED, STYLED | TO_RGB, FROM_RGB
#define WITH_BLUR STYLED | BLUR_FIRST, BLUR_LAST

extern "C" {

const char* layer_forward(const LayerArguments* arguments, const Target* target) {
  // BLUR_FIRST alone is the plain blur, which is its own backward pass.
  return launch_layer<LayerForward, WITHOUT_BLUR, WITH_BLUR, BLUR_FIRST>(*arguments, *target);
}

const char* layer_backward(const LayerArguments* arguments, const Target* target) {
  return launch_layer<LayerBackward, WITHOUT_BLUR, WITH_BLUR>(*arguments, *target);
}

const char* layer_tangent(const LayerArguments* arguments, const Target* target) {
  return launch_layer<LayerTangent, WITHOUT_BLUR>(*arguments, *target);
}

// Every instance of `Fir` computes any filter. The choice here only decides which filters have their loops unrolled.
const char* fir(const FirArguments* arguments, const Target* target) {
  if constexpr (std::is_same_v<SCALAR, float32>) {
    // ADA's wavelet filter, on pixels of four floats.
    if (arguments->along.taps == 12) return launch_widest<LANE_COUNTS, 4, 1>(Fir<1, 12>{*arguments}, *target);
    if (arguments->across.taps == 12) return launch_widest<LANE_COUNTS, 4, 1>(Fir<12, 1>{*arguments}, *target);
  }
  // The networks' 4 x 4 filter. When it upsamples, three quarters of its taps meet inserted zeros.
  if (arguments->along.up == 2) return launch_widest<LANE_COUNTS, 3, 1>(Fir<2, 2>{*arguments}, *target);
  return launch_widest<LANE_COUNTS, 3, 1>(Fir<4, 4>{*arguments}, *target);
}

const char* warp(const WarpArguments* arguments, const Target* target) { return launch<4>(Warp{*arguments}, *target); }

const char* warp_adjoint(const WarpArguments* arguments, const Target* target) {
  return launch<4>(WarpAdjoint{*arguments}, *target);
}

}  // extern "C"
