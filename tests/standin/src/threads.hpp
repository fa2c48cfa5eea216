// Runs a kernel with a real thread for each GPU thread, and real barriers, so that ThreadSanitizer sees every race.
//
// Two teams of threads take the even and the odd thread blocks at the same time. Each team runs its own copy of the
// kernel, and so has its own shared memory.

static Place gridDim, blockDim;
static thread_local Place blockIdx, threadIdx;

namespace standin {

struct Team {
    const Kernel* kernel;
    // The threads use the two barriers in turn. With one, a thread that is slow to leave would seem to be ordered after
    // the threads that have come back to it, which would hide races.
    pthread_barrier_t barriers[2];
    // A semaphore for each of the team's threads, which starts it on a launch.
    std::deque<sem_t> starts;
};

static Team teams[2];
static sem_t finished;
static thread_local Team* own_team;
static thread_local unsigned barriers_passed;

static void meet() { pthread_barrier_wait(&own_team->barriers[barriers_passed++ % 2]); }

static void serve(unsigned team, unsigned number, sem_t* start) {
    for (own_team = &teams[team];; sem_post(&finished)) {
        sem_wait(start);
        barriers_passed = 0;
        threadIdx = {number % blockDim.x, number / blockDim.x};
        for (unsigned block = team; block < gridDim.x * gridDim.y; block += 2) {
            if (block > team) meet();
            blockIdx = {block % gridDim.x, block / gridDim.x};
            (*own_team->kernel)();
        }
    }
}

void run(void* bound, const unsigned* shape, std::uint64_t) {
    const std::unique_ptr<Copies> copies(static_cast<Copies*>(bound));
    gridDim = {shape[0], shape[1]};
    blockDim = {shape[2], shape[3]};
    const unsigned threads = blockDim.x * blockDim.y, count = gridDim.x * gridDim.y > 1 ? 2 : 1;
    sem_init(&finished, 0, 0);
    for (unsigned index = 0; index < count; index++) {
        Team& team = teams[index];
        team.kernel = &copies->at(index);
        for (pthread_barrier_t& barrier : team.barriers) pthread_barrier_init(&barrier, nullptr, threads);
        for (unsigned number = team.starts.size(); number < threads; number++) {
            sem_init(&team.starts.emplace_back(), 0, 0);
            std::thread(serve, index, number, &team.starts.back()).detach();
        }
        for (unsigned number = 0; number < threads; number++) sem_post(&team.starts[number]);
    }
    for (unsigned thread = 0; thread < count * threads; thread++) sem_wait(&finished);
    for (unsigned index = 0; index < count; index++)
        for (pthread_barrier_t& barrier : teams[index].barriers) pthread_barrier_destroy(&barrier);
    sem_destroy(&finished);
}

}  // namespace standin

inline void __syncthreads() { standin::meet(); }
