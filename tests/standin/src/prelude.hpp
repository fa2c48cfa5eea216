// Definitions that let a GPU kernel compile and run on the host. Thread blocks run one after the other, in a random
// order. A block's threads also run one at a time, in a new random order after each barrier. If a kernel has barriers,
// its threads run as fibers.
#undef _FORTIFY_SOURCE  // Fortification forbids longjmp between stacks.
#include <math.h>
#include <setjmp.h>
#include <ucontext.h>

#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#define __global__
#define __launch_bounds__(threads)
// Device functions are static. Otherwise the libraries of different precisions would share a function's shared memory.
#define __device__ static
#define __shared__ static

static struct Place {
    unsigned x, y;
} gridDim, blockDim, blockIdx, threadIdx;

namespace standin {

using Kernel = std::function<void()>;
using Translate = std::uintptr_t (*)(std::uintptr_t);
using Run = void (*)(void*, const unsigned*, std::uint64_t);

// The stack and saved state of one GPU thread. Fibers are reused. They switch with _longjmp, since swapcontext makes a
// system call.
struct Fiber {
    jmp_buf place{};
    std::vector<char> stack = std::vector<char>(1 << 15);
    bool finished = false;
};

static jmp_buf scheduler;
static std::deque<Fiber> fibers;
static Fiber* running;
static const Kernel* kernel;

static std::vector<Place> all_places(Place extent) {
    std::vector<Place> places(std::size_t{extent.x} * extent.y);
    Place* next = places.data();
    for (unsigned y = 0; y < extent.y; y++)
        for (unsigned x = 0; x < extent.x; x++) *next++ = {x, y};
    return places;
}

// The Fisher-Yates shuffle, using the high bits of a linear congruential generator.
static void shuffle(std::vector<Place>& places, std::uint64_t& state) {
    for (std::size_t count = places.size(); count > 1; count--) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        std::swap(places[count - 1], places[(state >> 32) * count >> 32]);
    }
}

__attribute__((noinline)) static void pause() {
    if (!_setjmp(running->place)) _longjmp(scheduler, 1);
}

static void add_fiber() {
    ucontext_t context;
    running = &fibers.emplace_back();
    getcontext(&context);
    context.uc_stack = {running->stack.data(), 0, running->stack.size()};
    makecontext(&context,
                [] { for (;;) pause(), running->finished = false, (*kernel)(), running->finished = true; }, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

// Runs a thread to its next barrier or to its end. Returns whether the thread has finished.
__attribute__((noinline)) static bool resume(Place thread) {
    threadIdx = thread;
    running = &fibers[thread.x + thread.y * blockDim.x];
    if (!_setjmp(scheduler)) _longjmp(running->place, 1);
    return std::exchange(running, nullptr)->finished;
}

// Runs one thread block. All threads reach the same barriers, so if the first thread reaches none, the other threads
// need no fibers.
static void run_block(std::vector<Place>& threads, std::uint64_t& random) {
    for (bool is_start = true, finished = false; !finished; is_start = false) {
        shuffle(threads, random);
        finished = resume(threads[0]);
        for (std::size_t turn = 1; turn < threads.size(); turn++) {
            if (is_start && finished) threadIdx = threads[turn], (*kernel)();
            else if (resume(threads[turn]) != finished) __builtin_trap();
        }
    }
}

static void run(void* bound, const unsigned* shape, std::uint64_t seed) {
    kernel = static_cast<Kernel*>(bound);
    gridDim = {shape[0], shape[1]};
    blockDim = {shape[2], shape[3]};
    std::vector<Place> blocks = all_places(gridDim), threads = all_places(blockDim);
    while (fibers.size() < threads.size()) add_fiber();
    shuffle(blocks, seed);
    for (Place block : blocks) blockIdx = block, run_block(threads, seed);
    delete kernel;
}

// Reads one kernel parameter. A pointer is translated to its host address, and clears `valid` if that fails.
template <class P> P fetch(const void* from, Translate translate, bool& valid) {
    P value;
    std::memcpy(static_cast<void*>(&value), from, sizeof(P));
    if constexpr (std::is_pointer_v<P>) {
        if (value)
            valid &= (value = reinterpret_cast<P>(translate(reinterpret_cast<std::uintptr_t>(value)))) != nullptr;
    }
    return value;
}

// Copies a launch's parameters, and returns the kernel with those parameters bound. If an address is not on the device,
// returns null and leaves `runner` unchanged.
template <class... P> void* bind(void (*function)(P...), void** parameters, Translate translate, Run* runner) {
    bool valid = true;
    std::tuple<P...> values{fetch<P>(*parameters++, translate, valid)...};
    if (!valid) return nullptr;
    *runner = run;
    return new Kernel([=] { std::apply(function, values); });
}

}  // namespace standin

inline void __syncthreads() {
    if (!standin::running) __builtin_trap();
    standin::pause();
}

#define BIND(name)                                                                                           \
    extern "C" void* bind_##name(void** parameters, standin::Translate translate, standin::Run* runner) { \
        return standin::bind(name, parameters, translate, runner);                                           \
    }
