// What ops compute from single elements.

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
