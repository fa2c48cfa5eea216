// Definitions that let a GPU kernel compile for the host. Either fibers.hpp or threads.hpp follows, and runs it.
#undef _FORTIFY_SOURCE  // Fortification forbids longjmp between stacks.
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <ucontext.h>

#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#define __global__
#define __launch_bounds__(...)
#define __device__
#define __shared__ static

struct Place {
    unsigned x, y;
};

namespace standin {

// A kernel with its parameters.
using Kernel = std::function<void()>;
// Separately compiled copies of one such kernel.
using Copies = std::vector<Kernel>;
using Translate = std::uintptr_t (*)(std::uintptr_t);
using Run = void (*)(void*, const unsigned*, std::uint64_t);

// Runs and deletes the `Copies` at `bound`. `shape` holds the dimensions of the grid and of a thread block.
void run(void* bound, const unsigned* shape, std::uint64_t seed);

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

// Copies a launch's parameters, and returns the kernel with those parameters bound.
template <class... P>
Kernel with_parameters(void (*function)(P...), void** parameters, Translate translate, bool& valid) {
    std::tuple<P...> values{fetch<P>(*parameters++, translate, valid)...};
    return [=] { std::apply(function, values); };
}

// Returns the `Copies` of a kernel for one launch. If an address is not on the device, returns null and leaves `runner`
// unchanged.
template <class... Function> void* bind(void** parameters, Translate translate, Run* runner, Function... functions) {
    bool valid = true;
    Copies copies{with_parameters(functions, parameters, translate, valid)...};
    if (!valid) return nullptr;
    *runner = run;
    return new Copies(std::move(copies));
}

}  // namespace standin

// Exports the function that binds the kernel `name`. The other arguments are the kernel's copies.
#define BIND(name, ...)                                                          \
    extern "C" __attribute__((visibility("default"))) void* bind_##name(         \
        void** parameters, standin::Translate translate, standin::Run* runner) { \
        return standin::bind(parameters, translate, runner, __VA_ARGS__);        \
    }
