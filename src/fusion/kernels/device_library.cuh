// What generated kernels call. It includes nothing, since parsing headers would take most of the
// compile time. A kernel gets only the parts that it names, each of which starts at a "//:" line.

//: int64
using int64 = long long;

//: bfloat16
struct bfloat16 {
  unsigned short bits;
};
// The packed conversion runs on a faster unit than the single one, and leaves a float as it is.
inline __device__ unsigned two_bfloat16(float low, float high) {
#if __CUDA_ARCH__ >= 800
  unsigned bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
#else
  const auto one = [](float x) {
    const unsigned bits = __float_as_uint(x);
    return x != x ? 0x7fffU : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  };
  return one(low) | (one(high) << 16);
#endif
}
inline __device__ float round_bfloat16(float x) { return __uint_as_float(two_bfloat16(0, x)); }
inline __device__ float widen(bfloat16 x) { return __uint_as_float(unsigned(x.bits) << 16); }
inline __device__ void narrow(bfloat16& to, float x) { to.bits = __float_as_uint(x) >> 16; }

//: half
struct half {
  unsigned short bits;
};
inline __device__ float widen(half x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}
inline __device__ void narrow(half& to, float x) {
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(x));
}
inline __device__ float round_half(float x) {
  half rounded;
  narrow(rounded, x);
  return widen(rounded);
}

//: Vector widen narrow
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
  T at[N];
};
template <class T>
__device__ T widen(T x) {
  return x;
}
template <class T>
__device__ void narrow(T& to, T x) {
  to = x;
}
template <int Bytes>
struct Words {
  using Type = Vector<unsigned, Bytes / 4>;
};
template <>
struct Words<2> {
  using Type = unsigned short;
};
template <>
struct Words<1> {
  using Type = unsigned char;
};
// As whole words, or the compiler would move the elements one by one.
template <class V>
__device__ void move(V* to, const V* from) {
  using Type = typename Words<sizeof(V)>::Type;
  *reinterpret_cast<Type*>(to) = *reinterpret_cast<const Type*>(from);
}

//: plus times
// Unlike the operators, these are never contracted into a multiply-add, and integers wrap.
inline __device__ float plus(float a, float b) { return __fadd_rn(a, b); }
inline __device__ double plus(double a, double b) { return __dadd_rn(a, b); }
inline __device__ float times(float a, float b) { return __fmul_rn(a, b); }
inline __device__ double times(double a, double b) { return __dmul_rn(a, b); }
template <class T>
__device__ T plus(T a, T b) {
  return T((unsigned long long)a + (unsigned long long)b);
}
template <class T>
__device__ T times(T a, T b) {
  return T((unsigned long long)a * (unsigned long long)b);
}

//: maximum minimum
// These hand a NaN on.
template <class T>
__device__ T maximum(T a, T b) {
  return a != a ? a : b != b ? b : T(max(a, b));
}
template <class T>
__device__ T minimum(T a, T b) {
  return a != a ? a : b != b ? b : T(min(a, b));
}
#if __CUDA_ARCH__ >= 800
inline __device__ float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
inline __device__ float minimum(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

//: modulo
template <class T>
__device__ T modulo(T a, T b) {
  return a % b;
}
inline __device__ float modulo(float a, float b) { return fmod(a, b); }
inline __device__ double modulo(double a, double b) { return fmod(a, b); }

//: remainder_of
template <class T>
__device__ T remainder_of(T a, T b) {
  const T rest = modulo(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

//: floor_divide
template <class T>
__device__ T floor_divide(T a, T b) {
  if (b == -1) return times(a, b);
  return (a < 0) != (b < 0) && a % b != 0 ? a / b - 1 : a / b;
}

//: sigmoid
template <class T>
__device__ T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

//: relu6
template <class T>
__device__ T relu6(T x) {
  return minimum(maximum(x, T(0)), T(6));
}

//: gelu_erf gelu_erf_slope
template <class T>
__device__ T gelu_erf(T x) {
  return times(x * T(0.5), 1 + erf(x * T(0.70710678118654752440)));
}
template <class T>
__device__ T gelu_erf_slope(T x) {
  const T density = exp(T(-0.5) * x * x) * T(1.12837916709551257390 * 0.70710678118654752440 * 0.5);
  return fma(T(0.5), 1 + erf(x * T(0.70710678118654752440)), times(x, density));
}

//: gelu_tanh gelu_tanh_slope
constexpr double kGeluScale = 1.41421356237309504880 * 1.12837916709551257390 * 0.5;
template <class T>
__device__ T gelu_gate(T x) {
  return tanh(T(kGeluScale) * (x + T(0.044715) * (x * x * x)));
}
template <class T>
__device__ T gelu_tanh(T x) {
  return times(T(0.5) * x, 1 + gelu_gate(x));
}
template <class T>
__device__ T gelu_tanh_slope(T x) {
  const T gate = gelu_gate(x);
  const T inner_slope = T(kGeluScale) * (1 + 3 * T(0.044715) * (x * x));
  return T(0.5) * (1 + gate) + T(0.5) * x * (1 - gate * gate) * inner_slope;
}

//: mish_slope
template <class T>
__device__ T mish_slope(T x) {
  const T gate = tanh(log1p(exp(x)));
  return gate + x * sigmoid(x) * (1 - gate * gate);
}

//: Sum
// An accumulator takes its thread's nth element, and then merges with those of other threads. n is
// zero unless it is known when compiling.
template <class T>
struct Sum {
  T value = 0;
  __device__ void take(T x, unsigned) { value = plus(value, x); }
  __device__ void merge(Sum other) { take(other.value, 0); }
};

//: Max Min
template <class T>
__device__ T highest() {
  return T(0.5) != 0 ? T(__int_as_float(0x7f800000)) : T(~0ULL >> (65 - 8 * sizeof(T)));
}
template <class T>
struct Max {
  T value = -highest<T>() - 1;
  __device__ void take(T x, unsigned) { value = maximum(value, x); }
  __device__ void merge(Max other) { take(other.value, 0); }
};
template <class T>
struct Min {
  T value = highest<T>();
  __device__ void take(T x, unsigned) { value = minimum(value, x); }
  __device__ void merge(Min other) { take(other.value, 0); }
};

//: Moments
// Welford's running mean and squared deviations, which neither cancel nor overflow early.
inline __device__ float ratio(float a, float b) { return __fdividef(a, b); }
inline __device__ double ratio(double a, double b) { return a / b; }
template <class T>
struct Moments {
  T count = 0, mean = 0, squares = 0;
  __device__ void take(T x, unsigned n) {
    const T step = plus(x, -mean);
    count = n != 0 ? n : count + 1;
    mean += n != 0 ? step * (1 / T(n)) : count == 1 ? step : step * ratio(T(1), count);
    squares += step * plus(x, -mean);
  }
  __device__ void merge(Moments other) {
    const T step = other.mean - mean;
    const T share = count == 0 ? 1 : ratio(other.count, count + other.count);
    mean += step * share;
    squares += other.squares + step * (step * (count * share));
    count += other.count;
  }
};

//: across_lanes
// Each group of `lanes` lanes, a power of two, merges in a fixed order.
template <class A>
__device__ A across_lanes(A own, unsigned lanes) {
#pragma unroll 1
  for (unsigned distance = lanes / 2; distance > 0; distance /= 2) {
    A other = own;
#pragma unroll
    for (int word = 0; word < sizeof(A) / 4; ++word) {
      unsigned& bits = reinterpret_cast<unsigned*>(&other)[word];
      bits = __shfl_xor_sync(~0U, bits, distance);
    }
    own.merge(other);
  }
  return own;
}

//: across_block
// The threads along x share a row. Each call has a `Call` of its own, and so its own shared memory.
// Within warps and then between them, as a loop, which halves the code to compile.
template <int Call, class A>
__device__ A across_block(A own) {
  __shared__ Vector<unsigned long long, (32 * sizeof(A)) / 8> memory;
#pragma unroll 1
  for (unsigned lanes = min(blockDim.x, 32U), warps = blockDim.x / 32;; warps = 0) {
    own = across_lanes(own, lanes);
    if (warps <= 1) return own;
    A* parts = reinterpret_cast<A*>(&memory) + threadIdx.y * warps;
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = own;
    __syncthreads();
    lanes = 2U << (31 - __clz(warps - 1));
    const unsigned part = threadIdx.x & (lanes - 1);
    own = part < warps ? parts[part] : A();
  }
}

//: across_cluster cluster_size await_cluster
inline __device__ unsigned cluster_size() {
  unsigned size;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(size));
  return size;
}
inline __device__ void await_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}
template <int Call, class A>
__device__ A across_cluster(A own) {
  __shared__ Vector<unsigned long long, 4> memory;
  own = across_block<Call>(own);
  A* part = reinterpret_cast<A*>(&memory);
  if (threadIdx.x == 0) *part = own;
  await_cluster();
  asm volatile("mapa.u64 %0, %0, %1;"
               : "+l"(part)
               : "r"(threadIdx.x & (cluster_size() - 1))
               : "memory");
  return across_lanes(*part, cluster_size());
}
