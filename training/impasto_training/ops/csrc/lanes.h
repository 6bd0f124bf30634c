// V channels held as float32 in registers, and their loads and stores in float32 or bfloat16.
//
// Lanes<V> is an array of words. A word is a SIMD vector on a CPU and one float on a GPU; the same
// arithmetic compiles for both.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#ifdef __CUDACC__
#define BODY __host__ __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#else
#define BODY inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#endif

// How many floats fill a vector register. cpu.cpp sets it.
#ifndef SIMD_WIDTH
#define SIMD_WIDTH 1
#endif

using Index = int64_t;
using BFloat16 = uint16_t;

template <bool Vector>
struct Word {
  using Float = float;
  using Bits = uint32_t;
  using Half = BFloat16;
  static constexpr int width = 1;
  static BODY Bits widen(Half half) { return half; }
  static BODY Half narrow(Bits bits) { return Half(bits); }
};

#if SIMD_WIDTH > 1
template <>
struct Word<true> {
  typedef float Float __attribute__((vector_size(4 * SIMD_WIDTH)));
  typedef uint32_t Bits __attribute__((vector_size(4 * SIMD_WIDTH)));
  typedef BFloat16 Half __attribute__((vector_size(2 * SIMD_WIDTH)));
  static constexpr int width = SIMD_WIDTH;
  // GCC 12 takes four instructions for a conversion that needs one.
#if SIMD_WIDTH == 16
  static BODY Bits widen(Half half) { return Bits(_mm512_cvtepu16_epi32(__m256i(half))); }
#elif SIMD_WIDTH == 8
  static BODY Bits widen(Half half) { return Bits(_mm256_cvtepu16_epi32(__m128i(half))); }
#else
  static BODY Bits widen(Half half) { return __builtin_convertvector(half, Bits); }
#endif
  static BODY Half narrow(Bits bits) { return __builtin_convertvector(bits, Half); }
};
#endif

template <int V>
using WordOf = Word<V % SIMD_WIDTH == 0>;

template <int V>
using Lanes = typename WordOf<V>::Float[V / WordOf<V>::width];

#define EACH_WORD UNROLL for (int i = 0; i < V / WordOf<V>::width; ++i)

// Lets a GPU move all lanes in one instruction. native.py aligns every tensor to 16 bytes.
template <class T, int V>
struct alignas((V * sizeof(T)) % 16 == 0 ? 16 : (V * sizeof(T)) % 8 == 0 ? 8 : sizeof(T)) Pack {
  T lane[V];
};

template <class T, int V>
BODY void load(const void* base, Index offset, Lanes<V>& values) {
  using W = WordOf<V>;
  const T* source = static_cast<const T*>(base) + offset;
#if SIMD_WIDTH == 1
  const Pack<T, V> pack = *reinterpret_cast<const Pack<T, V>*>(source);
  source = pack.lane;
#endif
  EACH_WORD {
    typename W::Float value;
    if constexpr (sizeof(T) == 4) {
      memcpy(&value, source + i * W::width, sizeof value);
    } else {
      typename W::Half half;
      memcpy(&half, source + i * W::width, sizeof half);
      const typename W::Bits bits = W::widen(half) << 16;
      memcpy(&value, &bits, sizeof value);
    }
    values[i] = value;
  }
}

template <class T, int V>
BODY void store(void* base, Index offset, const Lanes<V>& values) {
  using W = WordOf<V>;
#if SIMD_WIDTH == 1
  Pack<T, V> pack;
  T* target = pack.lane;
#else
  T* target = static_cast<T*>(base) + offset;
#endif
  EACH_WORD {
    const typename W::Float value = values[i];
    if constexpr (sizeof(T) == 4) {
      memcpy(target + i * W::width, &value, sizeof value);
    } else {
      typename W::Bits bits;
      memcpy(&bits, &value, sizeof bits);
      // Round to nearest even, but not a NaN: the carry would turn a GPU's, 0x7fffffff, into -0.
      bits = value != value ? bits | 0x400000u : bits + 0x7fffu + ((bits >> 16) & 1u);
      const typename W::Half half = W::narrow(bits >> 16);
      memcpy(target + i * W::width, &half, sizeof half);
    }
  }
#if SIMD_WIDTH == 1
  *reinterpret_cast<Pack<T, V>*>(static_cast<T*>(base) + offset) = pack;
#endif
}
