// `Lanes<V>`: V neighbouring channels, held as float32 in registers, with their arithmetic.
//
// Lanes<V> is an array of words. A word is a SIMD vector on a CPU and a single float on a GPU, so the same arithmetic
// compiles for both.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <type_traits>

// INLINE marks the functions that kernels are made of. nvcc compiles them for the host too, so a CPU can test them.
#ifdef __CUDACC__
#define INLINE __host__ __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#else
#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#endif

#ifdef __AVX512F__
#include <immintrin.h>
#endif

// How many floats fill a vector register.
#if defined(__CUDACC__)
constexpr int SIMD_WIDTH = 1;
#elif defined(__AVX512F__)
constexpr int SIMD_WIDTH = 16;
#elif defined(__AVX2__)
constexpr int SIMD_WIDTH = 8;
#else
constexpr int SIMD_WIDTH = 4;  // ARM's NEON, and x86's SSE.
#endif

// `Vector<T, Width>` is a vector of GCC's and Clang's extension, or a plain T if the width is one.
template <class T, int Width>
struct VectorOf {
#ifndef __CUDACC__
  typedef T Type __attribute__((vector_size(sizeof(T) * Width)));
#endif
};

template <class T>
struct VectorOf<T, 1> {
  using Type = T;
};

template <class T, int Width>
using Vector = typename VectorOf<T, Width>::Type;

// The widest vector that divides a number of lanes evenly.
constexpr int word_width(int lanes) {
  if (lanes % SIMD_WIDTH == 0) return SIMD_WIDTH;
  return lanes % 4 == 0 ? 4 : 1;
}

template <int V>
struct Lanes {
  static constexpr int WIDTH = word_width(V);
  static constexpr int WORDS = V / WIDTH;
  using Word = Vector<float, WIDTH>;

  Word word[WORDS];

  // Every lane gets `value`. The conversion is implicit, so that floats mix with lanes in expressions.
  INLINE Lanes(float value = 0.f) {
    UNROLL
    for (int i = 0; i < WORDS; ++i) word[i] = value - Word{};
  }

  friend INLINE Lanes operator+(const Lanes& a, const Lanes& b) {
    Lanes result;
    UNROLL
    for (int i = 0; i < WORDS; ++i) result.word[i] = a.word[i] + b.word[i];
    return result;
  }

  friend INLINE Lanes operator-(const Lanes& a, const Lanes& b) {
    Lanes result;
    UNROLL
    for (int i = 0; i < WORDS; ++i) result.word[i] = a.word[i] - b.word[i];
    return result;
  }

  friend INLINE Lanes operator*(const Lanes& a, const Lanes& b) {
    Lanes result;
    UNROLL
    for (int i = 0; i < WORDS; ++i) result.word[i] = a.word[i] * b.word[i];
    return result;
  }

  INLINE void operator+=(const Lanes& other) { *this = *this + other; }

  // In each lane, `then` if a > b, else `otherwise`. A NaN therefore gives `otherwise`.
  friend INLINE Lanes if_above(const Lanes& a, const Lanes& b, const Lanes& then, const Lanes& otherwise) {
    Lanes result;
    UNROLL
    for (int i = 0; i < WORDS; ++i) result.word[i] = a.word[i] > b.word[i] ? then.word[i] : otherwise.word[i];
    return result;
  }

  // In each lane, the maximum of a and b.
  friend INLINE Lanes larger(const Lanes& a, const Lanes& b) {
    Lanes result;
    UNROLL
    for (int i = 0; i < WORDS; ++i) {
#ifdef __CUDACC__
      result.word[i] = fmaxf(a.word[i], b.word[i]);
#else
      result.word[i] = a.word[i] > b.word[i] ? a.word[i] : b.word[i];
#endif
    }
    return result;
  }

  // Adds the lanes up to a vector of `To` floats, whose element i is the sum of lanes i, i + To, i + 2 To and so on.
  template <int To>
  INLINE auto fold() const {
    Word sum = word[0];
    UNROLL
    for (int i = 1; i < WORDS; ++i) sum += word[i];
    return add_halves<WIDTH, To>(sum);
  }

  // Lanes that repeat four floats over and over.
  static INLINE Lanes repeat(const float* four) {
    Word pattern;
#ifdef __AVX512F__
    pattern = _mm512_broadcast_f32x4(_mm_loadu_ps(four));
#else
    UNROLL
    for (int i = 0; i < WIDTH; ++i) pattern[i] = four[i % 4];
#endif
    Lanes result;
    UNROLL
    for (int i = 0; i < WORDS; ++i) result.word[i] = pattern;
    return result;
  }

 private:
  // Adds a vector's upper half to its lower half, until it is `To` wide.
  template <int Width, int To>
  static INLINE auto add_halves(Vector<float, Width> sum) {
    if constexpr (Width == To) {
      return sum;
    } else {
      Vector<float, Width / 2> halves[2];
      memcpy(halves, &sum, sizeof sum);
      return add_halves<Width / 2, To>(halves[0] + halves[1]);
    }
  }
};
