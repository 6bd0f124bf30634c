// What the three layer kernels share. A layer is all that lies between two convolutions, in one pass over memory:
//
//   activation = clamp(gain * leaky_relu(input_gain * x * scale + strength * noise + bias))
//   y          = activation * next_scale + residual
//   rgb        = matrix activation
//
// BLUR_FIRST blurs x, and BLUR_LAST blurs y. FROM_RGB makes x from a picture, with the matrix. `fused.layer_in_steps`
// states the same as separate steps.
#pragma once

#include "common/grid.h"

// A blur's walk starts this many steps early, to fill its window.
constexpr int BLUR_RUN_UP = 3;

// The filter [1, 3, 3, 1] / 8 along both axes. It slides with a walk, so an output takes four loads instead of sixteen.
template <int V>
struct SlidingBlur {
  const Plane plane;
  const int lead;           // How far the newest position that is read lies ahead of the output's.
  const int last_position;  // The last one that this walk reads.
  int line_starts[4];
  float line_weights[4];  // Zero for a line outside the picture.
  Lanes<V> pending[3];    // What the next three outputs have gathered so far.

  INLINE SlidingBlur(const Plane& source, const Walk& walk, int pad)
      : plane(source), lead(3 - pad), last_position(smaller_of(walk.end + lead, plane.line_length) - 1) {
    UNROLL
    for (int tap = 0; tap < 4; ++tap) {
      const int line = walk.line + tap - pad;
      const int nearest_line = line < 0 ? 0 : smaller_of(line, plane.lines - 1);
      const float weight = tap == 0 || tap == 3 ? 1.f / 64 : 3.f / 64;
      line_starts[tap] = keep_in_register(pixel_at(plane, nearest_line, 0));
      line_weights[tap] = keep_in_register(line == nearest_line ? weight : 0.f);
    }
  }

  // Asks for one of the four lines ahead of time. The neighbouring walks ask for the others.
  template <class T>
  INLINE void prefetch(const Channels<T, V>& tensor, int at) const {
    const int position = larger_of(smaller_of(at + lead + PREFETCH_DISTANCE, last_position), 0);
    tensor.prefetch(line_starts[2] + position * plane.step);
  }

  // Returns the output at position `at`, provided that the three calls before were for the three positions before.
  // `read(pixel)` gives the input.
  template <class Read>
  INLINE Lanes<V> next(int at, const Read& read) {
    const int position = at + lead;
    Lanes<V> across;
    if (position >= 0 && position < plane.line_length) {
      UNROLL
      for (int tap = 0; tap < 4; ++tap) across += line_weights[tap] * read(line_starts[tap] + position * plane.step);
    }
    const Lanes<V> output = pending[0] + across;
    pending[0] = pending[1] + 3.f * across;
    pending[1] = pending[2] + 3.f * across;
    pending[2] = across;
    return output;
  }
};

// V columns of a matrix [3, channels], which takes a pixel from RGB to channels or back.
template <int V>
struct RgbMatrix {
  Lanes<V> rows[3];

  INLINE Lanes<V> from_rgb(const Lanes<3>& rgb) const {
    return rgb.word[0] * rows[0] + rgb.word[1] * rows[1] + rgb.word[2] * rows[2];
  }

  INLINE Lanes<3> to_rgb(const Lanes<V>& values) const {
    Lanes<3> rgb;
    UNROLL
    for (int colour = 0; colour < 3; ++colour) rgb.word[colour] = (values * rows[colour]).template fold<1>();
    return rgb;
  }
};

// The order of a layer's sums, each of which is the gradient of an operand. `native/layer.py` reads them by it.
template <int Features>
struct SumKinds {
  static constexpr int BIAS = 0;
  // Only a STYLED layer has these three.
  static constexpr int SCALE = 1;
  static constexpr int STRENGTH = 2;
  static constexpr int NEXT_SCALE = 3;
  // Only a layer to or from RGB has the matrix's three rows, which come last.
  static constexpr int MATRIX = Features & STYLED ? 4 : 1;
  static constexpr int COUNT = MATRIX + (Features & (TO_RGB | FROM_RGB) ? 3 : 0);
};

// Adds the outer product of a pixel's colours and its channels to the three sums of a matrix's gradient.
template <int V>
INLINE void add_outer_product(Lanes<V>* matrix_sums, const Lanes<3>& rgb, const Lanes<V>& values) {
  UNROLL
  for (int colour = 0; colour < 3; ++colour) matrix_sums[colour] += rgb.word[colour] * values;
}

// The operands that stay the same along a walk. The gain is positive, so it commutes with the leaky ReLU, and is
// folded into `scale`, `bias` and `strength` here.
template <int Features, int V>
struct LayerConstants {
  const LayerArguments& arguments;
  Lanes<V> scale;
  Lanes<V> bias;
  Lanes<V> next_scale = 1.f;
  RgbMatrix<V> matrix;
  const float* noise = nullptr;
  float strength = 0.f;

  INLINE LayerConstants(const LayerArguments& arguments, Index sample, int channel)
      : arguments(arguments), scale(arguments.gain * arguments.input_gain) {
    const int channels = arguments.grid.channels;
    if (arguments.bias) bias = arguments.gain * load<V>(arguments.bias + channel);
    if constexpr (Features & STYLED) {
      if (arguments.scale) scale = scale * load<V>(arguments.scale + sample * channels + channel);
      if (arguments.next_scale) next_scale = load<V>(arguments.next_scale + sample * channels + channel);
      if (arguments.noise) {
        noise = arguments.noise + sample * arguments.noise_stride;
        strength = arguments.strength ? arguments.gain * *arguments.strength : 0.f;
      }
    }
    if constexpr (Features & (TO_RGB | FROM_RGB)) {
      const float* own_matrix = arguments.matrix + sample * arguments.matrix_stride;
      UNROLL
      for (int colour = 0; colour < 3; ++colour)
        matrix.rows[colour] = load<V>(own_matrix + colour * channels + channel);
    }
  }

  INLINE float noise_at(int pixel) const { return (Features & STYLED) && noise ? noise[pixel] : 0.f; }

  INLINE Lanes<V> activate(const Lanes<V>& x, float noise_value) const {
    Lanes<V> value = x * scale + bias;
    if constexpr (Features & STYLED) value += strength * noise_value;
    value = larger(value, arguments.slope * value);
    if (is_clamped()) {
      value = if_above(value, arguments.clamp, arguments.clamp, value);
      value = if_above(-arguments.clamp, value, -arguments.clamp, value);
    }
    return value;
  }

  // Multiplies `values` by the slope of the leaky ReLU and the clamp, at the point where they gave `activation`.
  INLINE Lanes<V> times_slope(const Lanes<V>& values, const Lanes<V>& activation) const {
    const Lanes<V> sloped = if_above(activation, 0.f, values, arguments.slope * values);
    if (!is_clamped()) return sloped;
    const Lanes<V> magnitude = larger(activation, 0.f - activation);
    return if_above(arguments.clamp, magnitude, sloped, 0.f);
  }

 private:
  INLINE bool is_clamped() const { return __builtin_expect(arguments.clamp < INFINITY, 0); }
};
