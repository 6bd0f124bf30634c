// The gradient of the layer's backward pass, which R1 and path length need. It serves layers without a blur.
//
// The backward pass returns a gradient for each operand, so the gradient of each of its results has an operand's
// shape. Take those as tangents, that is, as a direction in which the operands move. Second derivatives are symmetric,
// so forward-mode differentiation along that direction gives all that is wanted:
//   - the gradients of dy and drgb are the tangents of y and rgb, which this kernel writes to `y` and `rgb`;
//   - the gradients of the operands are the tangents of dx and of the sums.
#pragma once

#include "kernels/layer_backward.h"

template <int Features>
struct LayerTangent : LayerArguments {
  using Kinds = SumKinds<Features>;
  // Without scales or a matrix, the backward pass does not move with the operands.
  static constexpr int SUMS = Features == 0 ? 0 : Kinds::COUNT;

  template <class T, int V>
  INLINE void run(Index sample, int walk_number, int channel, Lanes<V>* sums) const {
    const Walk walk(grid, plane, walk_number);
    const LayerConstants<Features, V> layer(*this, sample, channel);
    const Channels<T, V> inputs(x, sample, plane, grid.channels, channel);
    const Channels<T, V> input_tangents(x_tangent, sample, plane, grid.channels, channel);
    const Channels<T, V> output_gradients(dy, sample, plane, grid.channels, channel);
    const Channels<T, V> output_tangents(y, sample, plane, grid.channels, channel);
    const Channels<T, V> dx_tangents(dx, sample, plane, grid.channels, channel);
    // With FROM_RGB this is the input picture, and with TO_RGB the output picture's gradient.
    const Channels<float, 3> picture(Features & FROM_RGB ? x : drgb, sample, plane, 3, 0);
    const Channels<float, 3> picture_tangents(x_tangent, sample, plane, 3, 0);
    const RgbTotals rgb_totals(rgb, grid, plane, sample, channel);

    // The gain is folded in as it is in LayerConstants.
    const auto operand_tangent = [&](int kind) {
      if (!operand_tangents || kind >= Kinds::COUNT) return Lanes<V>();
      return load<V>(operand_tangents + (sample * Kinds::COUNT + kind) * grid.channels + channel);
    };
    const Lanes<V> bias_tangent = gain * operand_tangent(Kinds::BIAS);
    const Lanes<V> scale_tangent = gain * input_gain * operand_tangent(Kinds::SCALE);
    const Lanes<V> strength_tangent = gain * operand_tangent(Kinds::STRENGTH);
    const Lanes<V> next_scale_tangent = operand_tangent(Kinds::NEXT_SCALE);
    RgbMatrix<V> matrix_tangent;
    UNROLL
    for (int colour = 0; colour < 3; ++colour) matrix_tangent.rows[colour] = operand_tangent(Kinds::MATRIX + colour);

    for (int at = walk.first; at < walk.end; ++at) {
      const int pixel = pixel_at(plane, walk.line, at);
      const float noise_value = layer.noise_at(pixel);
      Lanes<3> colours;
      Lanes<3> colours_tangent;
      Lanes<V> output_gradient;
      Lanes<V> input;
      Lanes<V> input_tangent;
      if constexpr (Features & (FROM_RGB | TO_RGB)) colours = picture.get(plane, walk, at);
      if constexpr (Features & FROM_RGB) colours_tangent = picture_tangents.get(plane, walk, at);
      if (Features != 0 && output_gradients) output_gradient = output_gradients.get(plane, walk, at);
      if constexpr (Features & FROM_RGB) {
        input = layer.matrix.from_rgb(colours);
        input_tangent = layer.matrix.from_rgb(colours_tangent) + matrix_tangent.from_rgb(colours);
      } else {
        input = inputs.get(plane, walk, at);
        input_tangent = input_tangents.get(plane, walk, at);
      }

      // The forward pass, and its tangent by the product rule. The slopes are constant almost everywhere.
      const Lanes<V> activated = layer.activate(input, noise_value);
      const Lanes<V> slopes = layer.times_slope(1.f, activated);
      Lanes<V> activated_tangent = input_tangent * layer.scale + bias_tangent;
      if constexpr (Features & STYLED) activated_tangent += input * scale_tangent + strength_tangent * noise_value;
      activated_tangent = activated_tangent * slopes;
      if (output_tangents) {
        if constexpr (Features & STYLED) {
          output_tangents.set(pixel, activated_tangent * layer.next_scale + activated * next_scale_tangent);
        } else {
          output_tangents.set(pixel, activated_tangent);
        }
      }

      // The backward pass, and its tangent.
      if constexpr (Features & FROM_RGB) {
        const Lanes<V> gradient = output_gradient * slopes * layer.scale;
        add_outer_product(sums + Kinds::MATRIX, colours_tangent, gradient);
        if (rgb) rgb_totals.add(pixel, matrix_tangent.to_rgb(gradient));
      } else if constexpr (Features & STYLED) {
        Lanes<V> gradient = output_gradient * layer.next_scale;
        Lanes<V> gradient_tangent = output_gradient * next_scale_tangent;
        if constexpr (Features & TO_RGB) {
          gradient += layer.matrix.from_rgb(colours);
          gradient_tangent += matrix_tangent.from_rgb(colours);
          add_outer_product(sums + Kinds::MATRIX, colours, activated_tangent);
          if (rgb) rgb_totals.add(pixel, layer.matrix.to_rgb(activated_tangent) + matrix_tangent.to_rgb(activated));
        }
        gradient = gradient * slopes;
        gradient_tangent = gradient_tangent * slopes;
        sums[Kinds::BIAS] += gain * gradient_tangent;
        sums[Kinds::SCALE] += gain * input_gain * (gradient * input_tangent + gradient_tangent * input);
        sums[Kinds::STRENGTH] += gain * noise_value * gradient_tangent;
        sums[Kinds::NEXT_SCALE] += output_gradient * activated_tangent;
        dx_tangents.set(pixel, gradient * scale_tangent + gradient_tangent * layer.scale);
      }
    }
  }
};
