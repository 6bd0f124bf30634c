// The library's entry points, for tensors of SCALAR. Each returns null or an error message.
//
// The including file defines `launch<V>(kernel, target)`, WIDTHS (lane counts, widest first), Warp and WarpAdjoint.
#pragma once

template <int V, int... Narrower, class Kernel>
const char* launch_widest(const Kernel& kernel, const Target& target) {
  if constexpr (sizeof...(Narrower) > 0) {
    if (kernel.grid.channels % V) return launch_widest<Narrower...>(kernel, target);
  }
  return launch<V>(kernel, target);
}

template <template <int> class Kernel, int Features, int... Others>
const char* launch_layer(const LayerArguments& arguments, const Target& target) {
  if (arguments.features == Features) {
    if constexpr (Features == 0) return launch_widest<WIDTHS, 3, 1>(Kernel<Features>{arguments}, target);
    else return launch_widest<WIDTHS, 1>(Kernel<Features>{arguments}, target);
  }
  if constexpr (sizeof...(Others) > 0) return launch_layer<Kernel, Others...>(arguments, target);
  return "no kernel has these features";
}

#define UNBLURRED 0, STYLED, STYLED | TO_RGB, FROM_RGB
#define FEATURES UNBLURRED, STYLED | BLUR_FIRST, BLUR_LAST

extern "C" {

const char* layer(const LayerArguments* arguments, const Target* target) {
  return launch_layer<Layer, FEATURES, BLUR_FIRST>(*arguments, *target);
}

const char* layer_backward(const LayerArguments* arguments, const Target* target) {
  return launch_layer<LayerBackward, FEATURES>(*arguments, *target);
}

const char* layer_tangent(const LayerArguments* arguments, const Target* target) {
  return launch_layer<LayerTangent, UNBLURRED>(*arguments, *target);
}

const char* fir(const FirArguments* a, const Target* target) {
  if constexpr (sizeof(SCALAR) == 4) {
    if (a->along.taps == 12) return launch_widest<WIDTHS, 4, 1>(Fir<1, 12>{*a}, *target);
    if (a->across.taps == 12) return launch_widest<WIDTHS, 4, 1>(Fir<12, 1>{*a}, *target);
  }
  if (a->along.up == 2) return launch_widest<WIDTHS, 3, 1>(Fir<2, 2>{*a}, *target);
  return launch_widest<WIDTHS, 3, 1>(Fir<4, 4>{*a}, *target);
}

const char* warp(const WarpArguments* arguments, const Target* target) { return launch<4>(Warp{*arguments}, *target); }

const char* warp_adjoint(const WarpArguments* arguments, const Target* target) {
  return launch<4>(WarpAdjoint{*arguments}, *target);
}
}
