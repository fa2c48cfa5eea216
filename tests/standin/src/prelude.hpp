// What lets a GPU kernel compile and run on the host. Threads run one after the other, last first. Those of a kernel
// that has barriers run as fibers.
#include <math.h>
#include <ucontext.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <tuple>
#include <vector>

#define __global__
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

struct Fiber {
    ucontext_t context{};
    std::vector<char> stack = std::vector<char>(1 << 15);
    bool finished = false;
};

static ucontext_t scheduler;
static Fiber* running;
static const Kernel* kernel;

static void enter(unsigned thread) { threadIdx = {thread % blockDim.x, thread / blockDim.x}; }

static void start(Fiber& fiber) {
    getcontext(&fiber.context);
    fiber.context.uc_stack = {fiber.stack.data(), 0, fiber.stack.size()};
    fiber.context.uc_link = &scheduler;
    makecontext(&fiber.context, [] { (*kernel)(), running->finished = true; }, 0);
}

// Runs a thread to its next barrier, and says whether it has finished instead.
static bool resume(Fiber& fiber, unsigned thread) {
    enter(thread);
    running = &fiber;
    swapcontext(&scheduler, &fiber.context);
    running = nullptr;
    return fiber.finished;
}

static void run_block() {
    unsigned last = blockDim.x * blockDim.y - 1;
    Fiber scout;
    start(scout);
    if (resume(scout, last)) {
        for (unsigned thread = last; thread-- > 0;) enter(thread), (*kernel)();
        return;
    }
    std::vector<Fiber> others(last);
    for (Fiber& fiber : others) start(fiber);
    for (bool finished = false;; finished = resume(scout, last)) {
        for (unsigned thread = last; thread-- > 0;) {
            // All threads meet the same barriers.
            if (resume(others[thread], thread) != finished) __builtin_trap();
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
    swapcontext(&standin::running->context, &standin::scheduler);
}

#define BIND(name)                                                                                           \
    extern "C" void* bind_##name(void** parameters, standin::Translate translate, standin::Run* runner) { \
        return standin::bind(name, parameters, translate, runner);                                           \
    }
