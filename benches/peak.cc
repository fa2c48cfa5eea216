// Prints one core's peak GFLOP/s in double precision, and the SIMD width in bits that was used.
#include <algorithm>
#include <chrono>
#include <cstdio>

// The number of independent dependency chains is enough to fill two FMA units, and small enough to stay in registers.
#if defined(__AVX512F__)
constexpr int lanes = 8, chains = 16;
#elif defined(__AVX__)
constexpr int lanes = 4, chains = 12;
#else
constexpr int lanes = 2, chains = 12;
#endif
using Vector = double __attribute__((vector_size(8 * lanes)));

// The variables are volatile so that the compiler can neither fold nor remove the computation.
static volatile double factor = 0.5, term = 0.25, result;

static double gflops() {
    constexpr long steps = 5'000'000;
    Vector a = Vector{} + factor, b = Vector{} + term, x[chains];
    for (int i = 0; i < chains; i++) x[i] = a * double(i);
    auto start = std::chrono::steady_clock::now();
    for (long step = 0; step < steps; step++) {
#pragma GCC unroll 16
        for (int i = 0; i < chains; i++) x[i] = x[i] * a + b;
    }
    for (int i = 0; i < chains; i++)
        for (int lane = 0; lane < lanes; lane++) result = x[i][lane];
    std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    return 2e-9 * lanes * chains * steps / time.count();
}

int main() {
    double best = 0;
    for (int round = 0; round < 40; round++) best = std::max(best, gflops());
    std::printf("%.1f %d\n", best, 64 * lanes);
}
