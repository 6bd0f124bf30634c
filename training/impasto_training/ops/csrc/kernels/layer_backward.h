// The backward pass of the layer that layer.h describes.
//
// It computes the activation again from x, which is cheaper than storing it. It writes dx, and adds the gradients of
// the other operands to its sums. With BLUR_FIRST, dx is the gradient of the blurred x, and the caller blurs it once
// more. With FROM_RGB, the picture's gradient goes to `rgb`.
#pragma once

#include "kernels/layer.h"

template <int Features>
struct LayerBackward : LayerArguments {
  using Kinds = SumKinds<Features>;
  static constexpr int SUMS = Kinds::COUNT;
  static constexpr bool BLURS = Features & (BLUR_FIRST | BLUR_LAST);
  static constexpr bool MAY_KNOW_ACTIVATION = Features == 0 || Features == STYLED;

  template <class T, int V>
  INLINE void run(Index sample, int walk_number, int channel, Lanes<V>* sums) const {
    const Walk walk(grid, plane, walk_number);
    const LayerConstants<Features, V> layer(*this, sample, channel);
    const Channels<T, V> inputs(x, sample, Features & BLUR_FIRST ? source : plane, grid.channels, channel);
    const Channels<T, V> output_gradients(dy, sample, Features & BLUR_LAST ? source : plane, grid.channels, channel);
    const Channels<T, V> activations(activation, sample, plane, grid.channels, channel);
    const Channels<T, V> input_gradients(dx, sample, plane, grid.channels, channel);
    // With FROM_RGB this is the input picture, and with TO_RGB the output picture's gradient.
    const Channels<float, 3> picture(Features & FROM_RGB ? x : drgb, sample, plane, 3, 0);
    const RgbTotals rgb_totals(rgb, grid, plane, sample, channel);
    const bool knows_activation = MAY_KNOW_ACTIVATION && activations;
    const bool has_dy = !(Features & TO_RGB) || output_gradients;  // The generator's last layer has no y.
    SlidingBlur<V> blur(source, walk, pad);

    for (int at = walk.first - (BLURS ? BLUR_RUN_UP : 0); at < walk.end; ++at) {
      const bool is_run_up = BLURS && at < walk.first;
      const int pixel = pixel_at(plane, walk.line, at);
      Lanes<V> input;
      Lanes<V> activated;
      Lanes<V> gradient;  // It starts as dy, and goes back through the layer step by step.
      Lanes<3> colours;
      float noise_value = 0.f;

      // All loads come first, so that their waits overlap.
      if (!is_run_up) {
        noise_value = layer.noise_at(pixel);
        if constexpr (Features & (FROM_RGB | TO_RGB)) colours = picture.get(plane, walk, at);
        if constexpr (!(Features & (BLUR_FIRST | FROM_RGB))) input = inputs.get(plane, walk, at);
        if (!(Features & BLUR_LAST) && has_dy) gradient = output_gradients.get(plane, walk, at);
        if (knows_activation) activated = activations.get(plane, walk, at);
      }
      if constexpr (Features & BLUR_FIRST) {
        blur.prefetch(inputs, at);
        input = blur.next(at, [&](int from) { return inputs.get(from); });
      } else if constexpr (Features & BLUR_LAST) {
        blur.prefetch(output_gradients, at);
        gradient = blur.next(at, [&](int from) { return output_gradients.get(from); });
      }
      if (is_run_up) continue;

      if constexpr (Features & FROM_RGB) input = layer.matrix.from_rgb(colours);
      if (!knows_activation) activated = layer.activate(input, noise_value);

      // From the outputs back to the activation.
      if constexpr (Features & STYLED) {
        sums[Kinds::NEXT_SCALE] += gradient * activated;
        gradient = gradient * layer.next_scale;
      }
      if constexpr (Features & TO_RGB) {
        gradient += layer.matrix.from_rgb(colours);
        add_outer_product(sums + Kinds::MATRIX, colours, activated);
      }

      // From the activation back to its terms.
      gradient = layer.times_slope(gradient, activated);
      sums[Kinds::BIAS] += gain * gradient;
      if constexpr (Features & STYLED) {
        sums[Kinds::SCALE] += gain * input_gain * gradient * input;
        sums[Kinds::STRENGTH] += gain * noise_value * gradient;
      }

      // From there back to the input.
      gradient = gradient * layer.scale;
      if constexpr (Features & FROM_RGB) {
        add_outer_product(sums + Kinds::MATRIX, colours, gradient);
        if (rgb) rgb_totals.add(pixel, layer.matrix.to_rgb(gradient));
      } else {
        input_gradients.set(pixel, gradient);
      }
    }
  }
};
