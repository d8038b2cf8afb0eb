// What a reduction keeps while it takes elements.

//: Sum
// An accumulator takes its thread's nth element, and then merges with those of other threads. n is
// zero unless it is known when compiling.
template <class T>
struct Sum {
  T value = 0;
  __device__ void take(T x, unsigned) { value = plus(value, x); }
  __device__ void merge(Sum other) { take(other.value, 0); }
};

//: Max Min highest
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

//: quick_exp
// Its relative error grows only as its result shrinks.
inline __device__ float quick_exp(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504088896340736f));
  return x;
}
inline __device__ double quick_exp(double x) { return exp(x); }

//: SoftmaxSums
// The largest element, and the sum of the exponentials of all less that one.
template <class T>
struct SoftmaxSums {
  T value = -highest<T>(), sum = 0;
  __device__ void take(T x, unsigned) { merge({x, 1}); }
  __device__ void merge(SoftmaxSums other) {
    // fmax drops the NaN that two infinities give.
    const T scale = quick_exp(fmax(-abs(plus(other.value, -value)), -highest<T>()));
    const bool rises = other.value > value;
    sum = fma(rises ? sum : other.sum, scale, rises ? other.sum : sum);
    value = maximum(value, other.value);
  }
};

//: Moments
// Welford's running mean and squared deviations, which neither cancel nor overflow early.
inline __device__ float inverse(float count) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(count));
  return count;
}
inline __device__ double inverse(double count) { return 1 / count; }
template <class T>
struct Moments {
  T count = 0, mean = 0, squares = 0;
  __device__ void take(T x, unsigned n) {
    const T step = plus(x, -mean);
    count = n != 0 ? n : count + 1;
    mean += step * (n != 0 ? 1 / T(n) : inverse(count));
    squares += step * plus(x, -mean);
  }
  __device__ void merge(Moments other) {
    const T step = other.mean - mean;
    const T share = count == 0 ? 1 : other.count * inverse(count + other.count);
    mean += step * share;
    squares += other.squares + step * (step * (count * share));
    count += other.count;
  }
};
