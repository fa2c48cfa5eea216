// What lets a GPU kernel compile and run on the host. Threads run one after the other, last first. Those of a kernel
// that has barriers run as fibers.
#undef _FORTIFY_SOURCE  // It forbids jumps between stacks.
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
// Else the libraries of different precisions would share a function's shared memory.
#define __device__ static
#define __shared__ static

static struct {
    unsigned x, y;
} gridDim, blockDim, blockIdx, threadIdx;

namespace standin {

using Kernel = std::function<void()>;
using Translate = std::uintptr_t (*)(std::uintptr_t);
using Run = void (*)(void*, const unsigned*);

// Fibers are reused, and switch by jumps, since swapcontext calls the operating system.
struct Fiber {
    jmp_buf place{};
    std::vector<char> stack = std::vector<char>(1 << 15);
    bool finished = false;
};

static jmp_buf scheduler;
static std::deque<Fiber> fibers;
static Fiber* running;
static const Kernel* kernel;

static void enter(unsigned thread) { threadIdx = {thread % blockDim.x, thread / blockDim.x}; }

__attribute__((noinline)) static void pause() {
    if (!_setjmp(running->place)) _longjmp(scheduler, 1);
}

static void add_fiber() {
    ucontext_t context;
    running = &fibers.emplace_back();
    getcontext(&context);
    context.uc_stack = {running->stack.data(), 0, running->stack.size()};
    makecontext(&context, [] { for (;;) pause(), running->finished = false, (*kernel)(), running->finished = true; }, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

// Runs a thread to its next barrier, and says whether it has finished instead.
__attribute__((noinline)) static bool resume(unsigned thread) {
    enter(thread);
    running = &fibers[thread];
    if (!_setjmp(scheduler)) _longjmp(running->place, 1);
    return std::exchange(running, nullptr)->finished;
}

static void run_block() {
    unsigned last = blockDim.x * blockDim.y - 1;
    while (fibers.size() <= last) add_fiber();
    if (resume(last)) {
        for (unsigned thread = last; thread-- > 0;) enter(thread), (*kernel)();
        return;
    }
    for (bool finished = false;; finished = resume(last)) {
        for (unsigned thread = last; thread-- > 0;) {
            // All threads meet the same barriers.
            if (resume(thread) != finished) __builtin_trap();
        }
        if (finished) return;
    }
}

static void run(void* bound, const unsigned* shape) {
    kernel = static_cast<Kernel*>(bound);
    gridDim = {shape[0], shape[1]};
    blockDim = {shape[2], shape[3]};
    for (blockIdx.y = gridDim.y; blockIdx.y-- > 0;)
        for (blockIdx.x = gridDim.x; blockIdx.x-- > 0;) run_block();
    delete kernel;
}

template <class P> P fetch(const void* from, Translate translate, bool& valid) {
    P value;
    std::memcpy(static_cast<void*>(&value), from, sizeof(P));
    if constexpr (std::is_pointer_v<P>) {
        if (value) valid &= (value = reinterpret_cast<P>(translate(reinterpret_cast<std::uintptr_t>(value)))) != nullptr;
    }
    return value;
}

// Copies a launch's parameters. It leaves `runner` alone if an address is not the device's.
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
