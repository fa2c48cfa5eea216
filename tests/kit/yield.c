// Preloaded into tests under MPICH, to make a waiting rank yield its core. Otherwise the rank spins through its whole
// time slice, while the rank that it waits for has no core. MPICH over UCX never yields, whatever
// MPIR_CVAR_POLLS_BEFORE_YIELD says.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void* worker) {
    static unsigned (*_Atomic progress)(void*);
    // RTLD_NEXT would miss a UCX that was loaded with RTLD_LOCAL.
    if (!progress) progress = dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), "ucp_worker_progress");
    unsigned events = progress(worker);
    if (events == 0) sched_yield();
    return events;
}
