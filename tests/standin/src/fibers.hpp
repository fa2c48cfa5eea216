// Runs a kernel on one thread of the host. Thread blocks run one after the other, in a random order. A block's threads
// also run one at a time, in a new random order after each barrier. If a kernel has barriers, its threads run as
// fibers.

static Place gridDim, blockDim, blockIdx, threadIdx;

namespace standin {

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

void run(void* bound, const unsigned* shape, std::uint64_t seed) {
    const std::unique_ptr<Copies> copies(static_cast<Copies*>(bound));
    kernel = &copies->front();
    gridDim = {shape[0], shape[1]};
    blockDim = {shape[2], shape[3]};
    std::vector<Place> blocks = all_places(gridDim), threads = all_places(blockDim);
    while (fibers.size() < threads.size()) add_fiber();
    shuffle(blocks, seed);
    for (Place block : blocks) blockIdx = block, run_block(threads, seed);
}

}  // namespace standin

inline void __syncthreads() {
    if (!standin::running) __builtin_trap();
    standin::pause();
}
